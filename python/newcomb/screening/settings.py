"""The settings of a screen."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from newcomb.inference.choices import Test
from newcomb.inference.rescaling import RescalingTest
from newcomb.model import Level, Model, Seed


class ScreenSettings(Model):
    """Everything but the data that decides a screen's result."""

    version: Literal[1] = 1
    test: Test = Field(default_factory=RescalingTest)
    fdr: Level | None = None
    """The expected share of wrong flags; 0.05 unless `alpha` is given."""
    alpha: Level | None = None
    """The paper's rule instead: test each trader at this level, however many there are."""
    min_transactions: Annotated[int, Field(ge=1, le=2**32)] = 50
    seed: Seed = 0
    evidence: bool = True
    """Whether to describe traders beside their digits: repeats, round values and low prices."""
    thresholds: Annotated[tuple[Annotated[float, Field(gt=0)], ...], Field(max_length=20)] = ()
    """Values, such as duty limits, under which bunching is counted."""
    duty_rate: Annotated[float, Field(ge=0, le=10)] | None = None
    """As a share: 0.12 for 12%."""

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if self.fdr and self.alpha:
            raise ValueError("give fdr or alpha, not both")
        return self

    @property
    def level(self) -> float | None:
        """The level of each trader's test, or None under the false discovery rate."""
        return self.alpha or self.test.own_level

    @property
    def rate(self) -> float:
        """The false discovery rate that is controlled when there is no `level`."""
        return self.fdr or 0.05

    @property
    def rule(self) -> str:
        """The rule for a flag, in words."""
        if self.level:
            return f"each trader tested at {100 * self.level:g}%"
        return f"false discovery rate {100 * self.rate:g}%"
