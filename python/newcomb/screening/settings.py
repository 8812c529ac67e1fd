"""The settings of a screen."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from newcomb.base.family import OfFamily
from newcomb.base.model import Model, Seed
from newcomb.detectors.compared import ComparedTest
from newcomb.detectors.digits.detector import DigitDetector, DigitSettings
from newcomb.detectors.habits import HabitDetector
from newcomb.detectors.interface import Detector
from newcomb.detectors.prices.detector import PriceDetector, PriceSettings
from newcomb.detectors.thresholds import ThresholdDetector, ThresholdSettings
from newcomb.inference.choices import Strategy, Test

__all__ = ["Detector", "ScreenSettings"]

_Detectors = Annotated[tuple[Annotated[Detector, OfFamily(Detector)], ...], Field(min_length=1)]


class ScreenSettings(PriceSettings, ThresholdSettings, DigitSettings):
    """Everything but the data that decides a screen's result.

    A setting reaches each detector that has a field of its name, unless that field is set there.

    Args:
        version: The version of the file format.
        seed: Fixes the result, whatever the threads, row order, processor or partitions.
        evidence: Run the price, threshold and habit detectors beside that of the digits.
        detectors: The detectors to run, in place of the usual "digits", "prices",
            "thresholds" and "habits".
        compare_tests: Further digit tests, whose p-values are shown beside that of `test`. They
            flag nobody.
    """

    version: Literal[1] = 1
    seed: Seed = 0
    evidence: bool = True
    detectors: _Detectors | None = None
    compare_tests: tuple[Test, ...] = ()

    @model_validator(mode="after")
    def _has_sound_detectors(self) -> Self:
        kinds = [detector.kind for detector in self.configured_detectors()]
        if len(set(kinds)) < len(kinds):
            raise ValueError(f"detectors: {max(kinds, key=kinds.count)!r} is given twice")
        return self

    @property
    def label(self) -> str:
        """A short name for tables."""
        words = ["screen", *(own.kind for own in self.detectors or ())]
        for name, value in _changed(self).items():
            if name != "detectors":
                words.append(value.label if isinstance(value, Strategy) else f"{name}={value}")
        return " ".join(words)

    def configured_detectors(self) -> list[Detector]:
        """Give the detectors to run, each with the settings that reach it."""
        usual: list[Detector] = [DigitDetector()]
        usual += [PriceDetector(), ThresholdDetector(), HabitDetector()] if self.evidence else []
        settings, configured = _changed(self), []
        for detector in self.detectors or usual:
            reaching = {
                name: settings[name] for name in type(detector).model_fields if name in settings
            }
            configured.append(
                detector.parse(reaching | _changed(detector)) if reaching else detector
            )
        # A screen knows its detectors by their kinds, so each of these needs its own.
        return configured + [
            ComparedTest(
                test=test, seed=self.seed, min_transactions=self.min_transactions
            ).model_copy(update={"kind": f"{test.label} test"})
            for test in self.compare_tests
        ]


def _changed(model: Model) -> dict[str, object]:
    """Give the fields that are not at their defaults."""
    fields = type(model).model_fields
    return {
        name: value
        for name, value in model
        if value != fields[name].get_default(call_default_factory=True)
    }
