from .errors import (
    AmbiguityError,
    ClusterError,
    ColumnError,
    DataError,
    FileError,
    InternalError,
    LimitError,
    MissingExtraError,
    NewcombError,
    NoVerdictError,
    OptionError,
)
from .inference.asymptotic import AsymptoticTest
from .inference.check import CheckResult, check
from .inference.conformance import Fit, conformance
from .inference.diagnostics import (
    conformity_by_period,
    distortion,
    duplicates,
    last_digits,
    mantissa_arc,
    rows_behind,
    second_order,
    summation,
)
from .inference.exact import ExactTest
from .inference.pooled import BasketTest, MarketTest
from .inference.rescaling import RescalingTest
from .inference.strategy import Strategy
from .inference.two_stage import TwoStageTest
from .io.reader import read, scan
from .io.studies import load_study, run_study
from .io.writer import write
from .laws.base import DigitLaw
from .laws.composite import CressieRead, EmpiricalLikelihood, MaximumEntropy, Mixture
from .laws.digits import digit, digit_counts, digits_of
from .laws.fixed import Benford, Dirac, Estimated, GeneralisedBenford, Given, Uniform
from .market.contamination import (
    DiracFraud,
    LawFraud,
    MixedFraud,
    RoundingFraud,
    ThresholdFraud,
    Undervaluation,
    UniformFraud,
)
from .market.market import Market
from .market.options import MarketOptions
from .market.planting import plant
from .market.synthetic import SyntheticMarket
from .market.traders import BasketTraders, IdealisedTraders, RealTraders
from .report import plots
from .runtime import running
from .screening.dossier import Dossier
from .screening.job import screen
from .screening.result import ScreenResult
from .screening.settings import ScreenSettings
from .studies.config import Study
from .studies.grendar import grendar_table
from .studies.result import StudyResult

__version__: str

__all__ = [
    "AmbiguityError",
    "AsymptoticTest",
    "BasketTest",
    "BasketTraders",
    "Benford",
    "CheckResult",
    "ClusterError",
    "ColumnError",
    "CressieRead",
    "DataError",
    "DigitLaw",
    "Dirac",
    "DiracFraud",
    "Dossier",
    "EmpiricalLikelihood",
    "Estimated",
    "ExactTest",
    "FileError",
    "Fit",
    "GeneralisedBenford",
    "Given",
    "IdealisedTraders",
    "InternalError",
    "LawFraud",
    "LimitError",
    "Market",
    "MarketOptions",
    "MarketTest",
    "MaximumEntropy",
    "MissingExtraError",
    "MixedFraud",
    "Mixture",
    "NewcombError",
    "NoVerdictError",
    "OptionError",
    "RealTraders",
    "RescalingTest",
    "RoundingFraud",
    "ScreenResult",
    "ScreenSettings",
    "Strategy",
    "Study",
    "StudyResult",
    "SyntheticMarket",
    "ThresholdFraud",
    "TwoStageTest",
    "Undervaluation",
    "Uniform",
    "UniformFraud",
    "check",
    "conformance",
    "conformity_by_period",
    "digit",
    "digit_counts",
    "digits_of",
    "distortion",
    "duplicates",
    "grendar_table",
    "last_digits",
    "load_study",
    "mantissa_arc",
    "plant",
    "plots",
    "read",
    "rows_behind",
    "run_study",
    "running",
    "scan",
    "screen",
    "second_order",
    "summation",
    "write",
]
