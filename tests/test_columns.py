"""Which column each role takes."""

import json

import newcomb as nc
import numpy as np
import polars as pl
import pytest

RNG = np.random.default_rng(0)
QUANTITY = RNG.integers(2, 900, 40).astype(float)
PRICE = RNG.uniform(8, 12, 40).round(2)
CELLS = {
    "trader": [f"2010{at % 7}4471" for at in range(40)],
    "name": [f"House {'ABCDEFG'[at % 7]} Ltd" for at in range(40)],
    "supplier": [f"Works {'KLM'[at % 3]} Inc" for at in range(40)],
    "broker": ["Quick Clearing", "Harbour Agents"] * 20,
    "product": ["84713000", "09012100"] * 20,
    "description": ["portable computer", "roasted coffee"] * 20,
    "quantity": QUANTITY,
    "unit": ["PCS"] * 40,
    "weight": QUANTITY * 1.5,
    "value": (QUANTITY * PRICE).round(2),
    "duty": (QUANTITY * PRICE * 0.1).round(2),
    "date": ["2026-03-25"] * 40,
    "origin": ["CN", "BR"] * 20,
    "declaration": [f"26D{at // 4}" for at in range(40)],
    "office": ["Harbour", "Airport"] * 20,
    "-price": PRICE,
    "-less": (QUANTITY * PRICE * RNG.uniform(0.5, 0.9, 40)).round(2),
    "-gross": QUANTITY * 1.7,
    "-total": np.repeat((QUANTITY * PRICE).reshape(10, 4).sum(axis=1), 4).round(2),
    "-zero": [0] * 40,
    "-place": ["PE", "CL"] * 20,
    "-chapter": ["84", "09"] * 20,
}


def table(layout):
    """Make a table from "role=Heading" pairs. A role that starts with a dash is a decoy."""
    pairs = [pair.strip().split("=") for pair in layout.split(";")]
    return {heading: CELLS[role] for role, heading in pairs}, {
        role: heading for role, heading in pairs if role[0] != "-"
    }


LAYOUTS = [
    """name=Importador; trader=Cod. Tributario; product=Partida Aduanera; date=Fecha;
    -gross=Kg Bruto; weight=Kg Neto; quantity=Cantidad; unit=Unidad; -less=U$ FOB Tot;
    value=U$ CIF Tot; -price=U$ CIF Und 1; origin=País de Origen;
    description=Descripción Comercial;
    supplier=Proveedor; broker=Agente de Aduana; office=Aduana; declaration=DUA; duty=Ad Valorem""",
    """trader=CNPJ Importador; name=Razão Social; product=COD.NCM; weight=PESO LIQUIDO;
    quantity=Qtde; value=VMLE DOLAR; -less=VL FRETE DOLAR; description=Descrição do Produto""",
    """trader=N° SIREN; name=Raison sociale; product=Nomenclature NC8; weight=Masse nette (kg);
    quantity=Quantité; -less=Montant facturé; value=Valeur en douane; origin=Pays d'origine;
    duty=Droits de douane; office=Bureau de douane; date=Date de la déclaration""",
    """trader=Partita IVA; name=Importatore; product=Codice NC; weight=Massa netta;
    quantity=Quantità; -gross=Massa lorda; value=Valore statistico; -price=Prezzo unitario;
    origin=Paese di origine""",
    """trader=EORI-Nummer; name=Einführer; product=Warennummer; weight=Eigenmasse; quantity=Menge;
    -gross=Rohmasse; -less=Rechnungsbetrag; value=Zollwert; origin=Ursprungsland;
    description=Warenbezeichnung; date=Anmeldungsdatum; office=Zollstelle; duty=Zollbetrag""",
    """trader=İthalatçı Vergi No; name=İthalatçı Ünvanı; product=GTİP Kodu; weight=Net Ağırlık;
    quantity=Miktar; unit=Ölçü Birimi; -gross=Brüt Ağırlık; value=İstatistiki Kıymet;
    -price=Birim Fiyat; origin=Menşe Ülke; date=Tescil Tarihi; supplier=Gönderici""",
    """trader=ИНН получателя; name=Наименование получателя; supplier=Наименование отправителя;
    product=Код ТН ВЭД; description=Описание товара; weight=Вес нетто, кг; -gross=Вес брутто, кг;
    quantity=Количество; -less=Фактурная стоимость; value=Таможенная стоимость;
    origin=Страна происхождения; declaration=Номер ДТ; -price=Цена за кг""",
    """trader=Mã số thuế; name=Tên doanh nghiệp nhập khẩu; product=Mã HS; description=Tên hàng;
    quantity=Số lượng; unit=Đơn vị tính; -price=Đơn giá; value=Trị giá USD; origin=Xuất xứ;
    date=Ngày đăng ký; declaration=Số tờ khai""",
    """declaration=sgd.id; date=sgd.date; trader=importer.id; broker=declarant.id; origin=country;
    office=office.id; product=tariff.code; quantity=quantity; weight=gross.weight; -less=fob.value;
    value=cif.value; duty=total.taxes""",
    "trader=IMPORTERNAME; -chapter=HS_CODE_2; product=HSCODE; value=TOTALVALUEUSD; "
    "quantity=SUMOFQTY",
    "supplier=BUYER; trader=EXPORTER; value=SUMOFFOB_USD; -less=CIF_USD; origin=DESTINATION",
    "supplier=IMPORTER_NAME; name=EXPORTER_NAME; trader=EXPORTER_ID; value=FOB",
    "trader=Importer; supplier=Exporter; origin=Origin; value=CIF",
    "trader=Consignee; supplier=Shipper; value=Value; origin=Origin",
    "supplier=Consignee; trader=Shipper; value=FOB value; origin=Destination",
    "trader=NUM_UNICO_IMPORTADOR; product=ARANC-NAC; quantity=CANT-MERC; -total=CIF; "
    "value=CIF-ITEM",
    "trader=EORI; declaration=MRN; -total=Customs value; value=Statistical value",
    "trader=IEC; product=CTH_HSCODE; -less=CIF; value=TOTAL_ASS_VALUE",
    "trader=Importer; quantity=Qty; -price=Item Price; value=Amount",
    "trader=Importer; -zero=CIF Value; value=FOB Value",
    "trader=Код ЄДРПОУ; product=Код УКТЗЕД; value=Item Price",
]


@pytest.mark.parametrize("layout", LAYOUTS, ids=lambda layout: layout[:40])
def test_columns_are_taken_as_an_analyst_would(layout):
    cells, expected = table(layout)
    assert nc.Market(cells).quality.columns == expected
    assert nc.Market(dict(reversed(cells.items()))).quality.columns == expected


def test_real_layouts(shared):
    refused = []
    for name, roles in json.loads((shared / "layouts/expected.json").read_text()).items():
        try:
            taken = nc.read(shared / "layouts" / name).quality.columns
        except nc.AmbiguityError:
            refused.append(name)
            continue
        assert all(taken[role] in right for role, right in roles.items()), (name, taken)
    assert len(refused) <= 4


def test_the_summary_says_what_was_preferred_and_why():
    cells, _ = table("name=Importador; trader=Cod. Tributario; -less=FOB; value=CIF")
    assert nc.Market(cells).quality.notes == [
        "The trader is Cod. Tributario, rather than Importador, since an id is surer than a name.",
        "The value is CIF, rather than FOB, since imports are valued CIF.",
    ]
    assert nc.screen(cells).traders.filter(trader="201004471")["name"].item() == "House A Ltd"


@pytest.mark.parametrize("heading", ["Unit price", "Price"])
def test_a_price_alone_is_multiplied_by_the_quantity(heading):
    market = nc.Market(table(f"trader=Importer; quantity=Qty; -price={heading}")[0])
    assert market.values.tolist() == CELLS["value"].tolist()
    assert market.quality.notes[-1] == f"The value is {heading} times the quantity."


def test_a_price_that_grows_with_the_quantity_is_the_value_and_a_doubt_is_asked():
    cells, expected = table("trader=Importer; quantity=Qty; value=Price")
    assert nc.Market(cells).quality.columns == expected
    with pytest.raises(nc.ColumnError, match="--unit-price"):
        nc.Market(pl.DataFrame(cells).head(3))


def test_a_price_is_for_the_unit_as_written():
    rows = {"trader": ["A"], "Qty": [2], "Unit": ["TON"], "Unit price": [400]}
    assert nc.Market(rows).transactions.select("quantity", "value", "unit").row(0) == (
        2000,
        800,
        "KG",
    )


def test_the_digit_test_uses_the_weight_and_keeps_the_count():
    market = nc.Market(table("trader=Importer; quantity=Qty; weight=Net mass; value=Value")[0])
    assert market.quantities.tolist() == CELLS["weight"].tolist()
    assert market.transactions["quantity"].to_list() == CELLS["quantity"].tolist()
    lone = nc.Market(
        table("trader=Importer; -zero=Qty; unit=Unit; weight=Net mass; value=Value")[0]
    )
    assert lone.transactions["quantity"].to_list() == CELLS["weight"].tolist()
    assert "unit" not in lone.transactions


def test_a_duty_in_another_currency_is_converted_at_the_row_s_own_rate():
    rows = {"Importer": ["A"], "CIF_ETB": [5000], "CIF_USD": [100], "DUTY_ETB": [750]}
    assert nc.Market(rows).transactions.select("value", "duty", "currency").row(0) == (
        100,
        15,
        "USD",
    )
    del rows["CIF_USD"]
    assert nc.Market(rows).transactions["currency"][0] == "ETB"
    assert "currency" not in nc.Market({"Importer": ["A"], "Value CIF": [5]}).transactions


def test_a_tie_is_asked_once_with_the_command_to_run(run):
    cells, _ = table(
        "name=Importer; supplier=Exporter; value=Value A; -less=Value B; broker=Broker"
    )
    pl.DataFrame(cells).write_csv("both.csv")
    status, _, error = run("screen", "both.csv")
    assert status == 2
    assert "'Importer': House A Ltd, House B Ltd, House C Ltd" in error
    assert f"'Value B': {CELLS['-less'][0]}, " in error
    assert "Broker" not in error
    assert error.endswith("  newcomb screen both.csv --trader Importer --value 'Value A'\n")
    assert run("screen", "both.csv", "--trader", "Importer", "--value", "Value A")[0] == 0


def test_columns_can_be_named_numbered_or_left_out():
    cells, _ = table("trader=EORI; value=CIF Value; -less=Statistical_value; quantity=qty")
    assert (
        nc.Market(cells, value="statistical value").quality.columns["value"] == "Statistical_value"
    )
    assert nc.Market(cells, value="#3").quality.columns["value"] == "Statistical_value"
    assert "quantity" not in nc.Market(cells, quantity="").quality.columns


def test_thousands_of_rivals_are_a_tie(tmp_path):
    (path := tmp_path / "wide.csv").write_text(
        "trader" + ",value" * 4_999 + "\nA," + ",".join(map(str, range(1, 5_000))) + "\n"
    )
    with pytest.raises(nc.ColumnError, match="'#2': 1"):
        nc.read(path)


def test_inspect_shows_the_choice_and_writes_it(run, tmp_path):
    pl.DataFrame(table(LAYOUTS[0])[0]).write_csv("peru.csv", separator=";")
    status, output, _ = run("inspect", "peru.csv", "--out", "reading.toml")
    assert status == 0
    assert output.startswith(
        'peru.csv (encoding: UTF-8; separator: ";"; header row: 1; flow: imports)'
    )
    assert (
        "The value is U$ CIF Tot, rather than U$ FOB Tot, since imports are valued CIF." in output
    )
    assert 'trader = "Cod. Tributario"' in (tmp_path / "reading.toml").read_text()
    for name, options in {"found": [], "told": ["--config", "reading.toml"]}.items():
        assert run("screen", "peru.csv", "--out", f"{name}.csv", *options)[0] == 0
    assert (tmp_path / "found.csv").read_text() == (tmp_path / "told.csv").read_text()


def test_the_other_columns_of_a_row_can_be_looked_up(tmp_path):
    (path := tmp_path / "year.csv").write_text(
        "Imports\ntrader,value,Vessel\nA,1,Ark\n\nB,2,Brig\nVessel,trader,value\nCog,C,3\n"
    )
    market = nc.read(path)
    found = market.source_rows(market.transactions[1:])
    assert found.select("row", "Vessel").rows() == [(5, "Brig"), (7, "Cog")]
    path.write_text("changed")
    with pytest.raises(nc.DataError, match="changed"):
        market.source_rows(market.transactions)


@pytest.mark.parametrize(
    ("by", "strata"),
    [("year", ["2026"]), ("quarter", ["2026-Q1", "2026-Q2"]), ("month", ["2026-03", "2026-04"])],
)
def test_strata_from_the_date(by, strata):
    rows = {"trader": ["A", "A"], "value": [1, 2], "date": ["2026-03-31", "2026-04-01"]}
    assert sorted(nc.screen(rows, by=by).traders["stratum"]) == strata
