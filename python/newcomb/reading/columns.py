"""Finding each role's column by the names that customs exports use."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np
import polars as pl

from newcomb.base import limits
from newcomb.base.errors import ColumnError, LimitError
from newcomb.data.roles import ROLES
from newcomb.data.text import TextColumn
from newcomb.reading.options import MarketOptions

# For each role, the usual names, and then weaker ones that count only when no usual one is there:
# a name beside an id, a gross weight beside the net one, a declaration's total beside the item's.
_NAMES = {
    "trader": (
        """trader, trader id, trader code, importer, importer id, importer code, importer number,
        importatore, importador, importateur, importeur, Einführer,
        IEC, IEC code, TIN, NIT, RUC, EORI,
        EORI number, cod tributario, libr tribu, num unico importador, code operateur,
        consignee, consignee name, consignee id, код ЄДРПОУ, ЄДРПОУ, partita IVA""",
        """trader name, importer name, exporter, exporter id, exportador, esportatore, operator,
        operateur, operatore, company, vendor, supplier, customer, customer id""",
    ),
    "product": (
        """product, product code, product id, codice NC, HS, HS code, HS6, HS6 code, HS8, HS10, CN8,
        CN code, CTH, CTH HS code, tariff code, TARIC, commodity code, partida aduanera, part nandi,
        aranc nac, cod NCM, NCM, product NC, код УКТЗЕД, УКТЗЕД, code NC, Warennummer""",
        """commodity, good, goods, tariff, partida, producto, prodotto, produit, product name,
        stock code, description""",
    ),
    "quantity": (
        """quantity, qty, massa netta, net mass, net weight, net wt, kg neto, peso neto,
        peso liquido, peso netto, poids net, masse nette, net weight itm, quantity in kg, cant merc,
        Eigenmasse, cantidad, quantita, quantite, quantidade, Menge, вага нетто""",
        "weight, mass, kg, peso, poids, gross weight, gross mass, peso bruto",
    ),
    "value": (
        """value, valore statistico, statistical value, customs value, CIF value, U$ CIF tot,
        CIF item, total ass value, assessable value, item price, item value, VMLE dolar, valeur,
        valeur statistique, value in euros, valor CIF, valor, valore, Zollwert, statistischer Wert,
        declared value, entered value, valeur en douane, valor en aduana, valor aduaneiro,
        valore in dogana, митна вартість""",
        """CIF, amount, total, total value, invoice value, invoice total, FOB, FOB value, importo,
        importe, montant, Betrag, Wert""",
    ),
    "date": (
        "date, declaration date, import date, fecha, data, Datum, дата",
        "invoice date, BE date, acceptance date, period",
    ),
    "origin": (
        """origin, origin country, country of origin, pais origen, pais de origen, pais de origem,
        paese di origine, origine, Ursprungsland""",
        "",
    ),
    "unit": ("unit, quantity unit, unit of measure, UOM, UQC, unidad, unidade, unita, unite", ""),
    "currency": ("currency, currency code, moneda, moeda, valuta, devise, Währung, валюта", ""),
    "declaration": (
        "declaration, declaration id, declaration number, declaration no, MRN, BE no, DUA",
        "invoice no, invoice number",
    ),
    "by": ("", ""),
}
# Codes that are also words, such as ALL, would be found where no currency is meant.
_CURRENCIES = frozenset(
    re.findall(
        r"\w+",
        """AED ARS AUD BDT BGN BRL CAD CHF CLP CNY COP CZK DKK EGP EUR GBP HKD HUF IDR ILS INR
        JPY KES KRW MXN MYR NGN NOK NZD PEN PHP PKR PLN RON RUB SAR SEK SGD THB TRY TWD UAH USD
        VND ZAR""",
    )
)
_UNITS = "|".join(["kgs?", *_CURRENCIES])
_MEASURE = re.compile(rf"\s*(\(.*\)|\[.*\]|[ _](in[ _])?({_UNITS}))\s*$", re.IGNORECASE)


def currency_named(name: str) -> str | None:
    """Find the currency in a column's name, as in "Value (EUR)"."""
    words = re.findall("[A-Z]+", re.sub("€|EUROS?", " EUR ", name.upper()))
    return next((word for word in words if word in _CURRENCIES), None)


def fold(name: str) -> str:
    """Reduce a name to its letters and digits, without case or accents."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name.casefold())))


@cache
def _known() -> dict[str, tuple[str, int]]:
    return {
        fold(name): (role, tier)
        for role, tiers in _NAMES.items()
        for tier, names in enumerate(tiers)
        for name in names.split(",")
        if name
    }


def _role_of(name: str) -> tuple[str, int] | None:
    return _known().get(fold(name)) or _known().get(fold(_MEASURE.sub("", name)))


def roles_named(cells: Iterable[str], options: MarketOptions) -> set[str]:
    """Give the roles that a row names, which tells the header from a title."""
    given = {fold(name): role for role in ROLES if (name := getattr(options, role))}
    named = (
        given.get(fold(cell)) or (_role_of(cell) or [None])[0] for cell in cells if len(cell) < 200
    )
    return {role for role in named if role}


def candidates(columns: Sequence[pl.Series], claimed: Sequence[int] = ()) -> dict[str, list[int]]:
    """Give, for each role, the positions of the unclaimed columns that fit it best."""
    guesses = [
        None if at in claimed else _role_of(column.name) for at, column in enumerate(columns)
    ]
    best = {}
    for role in ROLES:
        tiers = {at: guess[1] for at, guess in enumerate(guesses) if guess and guess[0] == role}
        found = _distinct(columns, sorted(tiers, key=tiers.__getitem__))
        best[role] = [at for at in found if tiers[at] == tiers[found[0]]]
    return best


def find_columns(
    columns: Sequence[pl.Series], options: MarketOptions, needed: Sequence[str], notes: list[str]
) -> dict[str, int]:
    """Give the position of each role's column, judging from the columns' first rows."""
    if len(columns) > limits.COLUMNS:
        raise LimitError(f"the table has {len(columns):,} columns; the limit is {limits.COLUMNS:,}")
    chosen = {}
    for role in ROLES:
        if name := getattr(options, role):
            chosen[role] = _named(columns, role, name)
    claimed = [at for role, at in chosen.items() if role != "by"]
    if len(set(claimed)) < len(claimed):
        raise ColumnError(
            f"the column {columns[max(claimed, key=claimed.count)].name!r} is given two roles"
        )
    for role, found in candidates(columns, claimed).items():
        if getattr(options, role) is not None:
            continue
        if len(found) == 1:
            chosen[role] = found[0]
        elif found:
            rivals = " and ".join(f"{columns[at].name!r} (#{at + 1})" for at in found)
            doubt = f"the {role} could be {rivals}: choose with --{role} (Python: {role}=)"
            if (
                role in needed
                or ("trader" in needed and ROLES[role].need != "carried")
                or role == "currency"
            ):
                raise ColumnError(f"{doubt}. {_listing(columns)}")
            notes.append(f"No {role} was used, since {doubt}.")
    for role in needed:
        if role not in chosen:
            advice = f"name it with --{role} (Python: {role}=)"
            raise ColumnError(f"no {role} column was found: {advice}. {_listing(columns)}")
    found_roles = {role: chosen[role] for role in ROLES if role in chosen}
    if "trader" not in chosen and chosen["value"] > 0 and columns[0].dtype == pl.String:
        # A single column needs no trader, but its total row is named in the first column.
        found_roles["label"] = 0
    return found_roles


def _named(columns: Sequence[pl.Series], role: str, name: str) -> int:
    if re.fullmatch(r"#[1-9]\d*", name) and int(name[1:]) <= len(columns):
        return int(name[1:]) - 1
    exact = [at for at, column in enumerate(columns) if column.name.strip() == name.strip()]
    loose = [at for at, column in enumerate(columns) if fold(column.name) == fold(name)]
    found = _distinct(columns, exact or loose)
    if len(found) == 1:
        return found[0]
    if found:
        places = " or ".join(f"'#{at + 1}'" for at in found)
        raise ColumnError(f"several columns are called {name!r}: choose with --{role} {places}")
    raise ColumnError(f"there is no column {name!r} for the {role}. {_listing(columns)}")


def _distinct(columns: Sequence[pl.Series], candidates: list[int]) -> list[int]:
    """Drop candidates that are empty or repeat another, unless that would leave none."""
    if len(candidates) < 2:
        return candidates
    kept: list[int] = []
    for at in candidates:
        column = columns[at]
        if not _is_empty(column) and not any(column.equals(columns[other]) for other in kept):
            kept.append(at)
    return kept or candidates[:1]


def _is_empty(column: pl.Series) -> bool:
    if column.dtype == pl.String:
        return not any(cell.strip() for cell in TextColumn.of_repeats(column).names)
    if column.dtype.is_float():
        return bool(np.isnan(column.to_numpy()).all())
    return column.null_count() == len(column)


def _listing(columns: Sequence[pl.Series]) -> str:
    names = [repr(column.name[:40]) for column in columns if column.name.strip()]
    return f"The columns are: {', '.join(names[:80]) or 'none'}" + (
        ", ..." if len(names) > 80 else ""
    )
