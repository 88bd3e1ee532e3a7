"""The values that options may take, the default first. They stand alone so that `--help` imports nothing."""

OPENSEARCH_VERSIONS = ("3.5.0", "2.19.1")
ESTIMATORS = ("dr", "ips", "naive", "mips", "ipssim")
FORMS = ("csv", "weights", "rank-eval", "workbench", "quepid", "svmlight")
SIMILARITIES = ("cosine", "euclidean", "manhattan")
SIMULATED_USERS = ("position", "cascade", "trust")
