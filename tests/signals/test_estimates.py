import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import es_rank
from es_rank import Config
from es_rank.judging import estimators
from es_rank.signals import prior
from es_rank.signals.shrink import head_line
from scripts.benchmarks import bias
from tests.support.logs import count, write_csv


def test_the_prior_fit_recovers_a_known_prior_under_decay():
    rng = np.random.default_rng(0)
    rates, decay = rng.gamma(4, 1 / 40, (20_000, 1)), 0.5 ** (np.arange(0, 90, 10) / 30)
    theta = 1 / rng.integers(1, 10, (20_000, 9))
    shown = rng.poisson(rng.pareto(1.5, (20_000, 1)) * 10, theta.shape)
    sums = prior.Sums(
        rng.binomial(shown, rates * theta) @ decay,
        (shown * theta) @ decay,
        (shown * theta) @ decay**2,
        (shown * theta**2) @ decay**2,
    )
    fitted = prior.fit(sums, 0.1)

    def error(strength):
        return np.mean(((sums.clicks + 0.1 * strength) / (sums.examinations + strength) - rates[:, 0]) ** 2)

    assert fitted.mean == pytest.approx(0.1, rel=0.03)
    assert error(fitted.strength) < 1.01 * min(map(error, range(5, 100)))


@given(st.lists(st.tuples(st.integers(0, 10**6), st.floats(0, 1)), min_size=1, max_size=20))
def test_a_shrunk_rate_lies_between_the_raw_rate_and_the_prior(items):
    shown = np.array([each for each, _ in items], float)
    sums = prior.Sums(np.floor(shown * [rate for _, rate in items]), shown, shown, shown)
    fitted = prior.fit(sums, 3)
    raw = np.divide(sums.clicks, shown * fitted.mean, out=np.ones(len(shown)), where=shown > 0)
    lifts = fitted.lifts(sums)
    assert np.all((np.minimum(raw, 1) - 1e-9 <= lifts) & (lifts <= np.maximum(raw, 1) + 1e-9) & (lifts > 0))


@given(st.lists(st.floats(0, 1000), max_size=30), st.integers(1, 100))
def test_the_head_line_is_the_80th_percentile_of_the_whole_catalogue(clicks, unlogged):
    expected = np.percentile(clicks + [0] * unlogged, 80)
    assert head_line(np.array(clicks), len(clicks) + unlogged) == pytest.approx(expected, abs=2e-6)


@pytest.mark.parametrize(("updates", "allowed"), [(1, 0.06), (25, 0.12)])
@pytest.mark.parametrize("name", ["0.78^position", "a grid, not monotone"])
@pytest.mark.sampled(1)
def test_a_known_curve_is_recovered_inside_a_loop_too(name, updates, allowed):
    curve = bias.CURVES[name]
    found = [bias.with_es_rank(bias.simulated_counts(curve, 200_000, updates, seed)) for seed in range(3)]
    assert {each.examination_source for each in found} == {"measured"}
    assert np.mean([np.abs(each.examination / curve - 1) for each in found]) < allowed


def test_the_curve_moves_from_the_default_to_the_estimate_as_evidence_grows(tmp_path):
    def check(times, **settings):
        rows = [count(doc_id, 4 * times, times, position=position) for doc_id in "ab" for position in (1, 2)]
        rows = rows if times else [count("a", 1000, 500), count("b", 1000, 5, position=2)]
        return es_rank.check(write_csv(tmp_path / "log.csv", rows), config=Config(**settings))

    second = [check(times).examination[1] for times in (0, 1, 10, 1000)]
    assert second == sorted(second)
    assert (second[0], second[-1]) == pytest.approx((0.5, 1), abs=0.01)
    assert "cannot identify" in str(check(0).findings[0])
    assert check(1000, examination=[0.8, 0.2]).examination == [1, 0.25]


def test_ranklens_agrees_with_its_randomised_truth(shared_data):
    truth = np.array(
        [
            248,
            236,
            224,
            211,
            205,
            205,
            201,
            204,
            193,
            196,
            197,
            188,
            184,
            181,
            183,
            182,
            182,
            181,
            175,
            182,
            178,
            183,
            183,
            203,
        ]
    )
    found = np.array(es_rank.check(shared_data / "ranklens").examination)
    errors = (found * truth.sum() / found.sum() - truth) / 4
    assert np.sqrt(np.mean(errors**2)) < 1.1
    assert np.abs(errors).max() < 3


def test_trust_bias_is_found_where_it_is_and_not_where_it_is_not():
    rng, theta = np.random.default_rng(0), 1 / np.arange(1, 6)
    relevance = rng.beta(0.5, 2, 300)
    pair, position = np.divmod(np.arange(1500), 5)
    shown = np.where(position == pair % 5, 3000, 200)
    for trust in (0 * theta, 0.3 * theta**2):
        cells = estimators.Cells(
            pair,
            position,
            shown,
            rng.binomial(shown, (theta - trust)[position] * relevance[pair] + trust[position]),
        )
        seen = np.bincount(position, cells.clicks / shown)
        model = estimators.with_trust(cells, seen / seen[0])
        robust, plain = (
            np.corrcoef(estimators.ips(cells, each, 1), relevance)[0, 1]
            for each in (model, estimators.ClickModel(seen / seen[0], 0 * theta))
        )
        assert robust > 0.99
        assert 1 - robust < (0.6 * (1 - plain) if trust.any() else 1 - plain + 0.002)
