"""Which of the parties to a declaration is the office's own trader, and which columns name it."""

from collections.abc import Sequence

from newcomb.reading.candidates import Merits, party_of, plainness
from newcomb.reading.profile import Column
from newcomb.reading.vocabulary import fold

_SIDES = {"importer": -1, "buyer": -1, "exporter": 1, "seller": 1}


def is_id(column: Column) -> bool:
    """Tell a party's number from its name."""
    if column.has("name") and not column.has("id taxpayer"):
        return False
    return column.has("id taxpayer") or column.is_ids


def _is_one_country(column: Column) -> bool:
    return len(column.filled) > 5 and len(set(column.filled)) == 1


def lean_to_exports(columns: Sequence[Column]) -> int:
    """Weigh the signs of the flow: above zero for exports, below for imports, zero for no sign.

    An office numbers its own traders, calls the foreign party a supplier or a buyer, and notes
    where imports come from and exports go.
    """
    parties = [(party, own) for own in columns if (party := party_of(own.heading)) in _SIDES]
    named = {party for party, _ in parties}
    if len(named & {"importer", "exporter"}) == 1:
        # An exporter beside a consignee can be abroad too, so this is only a strong sign.
        lean = -8 if "importer" in named else 3
    else:
        lean = 2 * (("buyer" in named) - ("seller" in named)) * ("importer" in named)
    numbered = {
        _SIDES[party or ""] for party, own in parties if own.has("id taxpayer") and own.parties
    }
    lean += 4 * sum(numbered)
    others = [own for own in columns if not party_of(own.heading)]
    flows = [own for own in others if own.has("date value duty declaration")]
    lean += 4 * (any(own.has("export") for own in flows) - any(own.has("import") for own in flows))
    cells = {fold(cell)[:2] for own in others if own.has("flow") for cell in own.filled}
    lean += 4 * ((cells == {"ex"}) - (cells == {"im"}))
    for meaning, sign in (("origin", -1), ("destination", 1)):
        if places := [own for own in others if own.has(meaning) and not own.has("port detail")]:
            lean += -sign if all(map(_is_one_country, places)) else sign
    is_taxed = any(own.has("cif duty") and own.amounts for own in others)
    return lean + (-1 if is_taxed else any(own.has("fob") for own in others))


def own_party(columns: Sequence[Column], lean: int) -> list[Column]:
    """List the columns that name the office's own trader. Without a lean, both sides are there."""
    if exact := [own for own in columns if fold(own.name) == "trader"]:
        return exact + [
            own for own in columns if own not in exact and party_of(own.heading) == "company"
        ]
    of: dict[str | None, list[Column]] = {}
    for column in columns:
        of.setdefault(party_of(column.heading), []).append(column)
    plain = of.get("company", [])
    if lean == 0 and "importer" in of and "exporter" in of:
        return of["importer"] + of["exporter"]
    main, alias, abroad = (
        ("exporter", "seller", "buyer") if lean > 0 else ("importer", "buyer", "seller")
    )
    if main in of:
        return of[main] + plain
    # Beside a company with a name, a buyer or a seller is its partner.
    if any(not own.has("taxpayer") for own in plain):
        return plain
    return (
        of.get(alias, []) + plain
        or of.get(abroad, [])
        or of.get("exporter" if lean <= 0 else "importer", [])
    )


def trader_merits(column: Column, rivals: Sequence[Column]) -> Merits:
    """Prefer a number to a name, as long as it is there and tells the traders apart."""
    most = max(len(own.parties) for own in rivals)
    varied = max(len(set(own.parties)) for own in rivals)
    return {
        "it is filled in": bool(column.parties),
        "a spreadsheet has not cut its ids short": not column.is_ruined,
        "it is called the trader": fold(column.name) == "trader",
        "it is filled in more often": 4 * len(column.parties) >= 3 * most,
        "it tells the traders apart": 3 * len(set(column.parties)) >= varied,
        "an id is surer than a name": is_id(column),
        "it is the tax number": column.has("taxpayer"),
        "it names the party": party_of(column.heading) != "company",
        "it holds no address": not column.has("detail"),
    } | plainness(column)


def name_merits(column: Column) -> Merits:
    """Prefer a party's bare name."""
    return {
        "it is filled in": bool(column.parties),
        "it is a name": not is_id(column),
        "it holds no address": not column.has("detail"),
    } | plainness(column)
