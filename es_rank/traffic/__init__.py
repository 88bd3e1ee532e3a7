"""The part of the traffic that `report`, `tune` and `judgments` look at: by scope, and under an update's guards."""
