"""What people type in notebooks, over real files, gives pandas' answers."""

import io

import numpy as np
import pandas
import pytest
import tamis.frame
from parity import assert_same

NOTEBOOKS = []


def notebook(body):
    """A body yields each result that its author would look at."""
    NOTEBOOKS.append(body)
    return body


def spending(pd, corpus):
    df = pd.read_csv(
        corpus / "csv/uk-nhs-spend-cp1252.csv",
        encoding="cp1252",
        skiprows=2,
        dtype={"Transaction Number": str},
        low_memory=False,
    )
    df = df.dropna(axis=1, how="all").dropna(how="all")
    df.columns = df.columns.str.strip().str.lower().str.replace(" ", "_")
    df["date"] = pd.to_datetime(df["date"], dayfirst=True)
    return df.rename(columns={"amount_in_sterling": "amount"})


def votes(pd, corpus):
    return pd.read_csv(
        corpus / "csv/de-election-2025-semicolon.csv",
        sep=";",
        skiprows=9,
        decimal=",",
        dtype={"Gebietsnummer": str, "UegGebietsnummer": str},
    )


def temperatures(pd, corpus):
    path = corpus / "csv/nasa-temperature-cr-only.csv"
    return pd.read_csv(path, header=3, na_values=["***", "****", "*****"], index_col="Year")


def countries(pd, corpus):
    df = pd.read_json(corpus / "json/countries-mongoexport.jsonl", lines=True)
    return df[["cca3", "name", "region", "subregion", "area", "landlocked", "borders", "capital"]]


def cities(pd, corpus):
    return pd.read_csv(corpus / "csv/ca-cities-comments-bom.csv", comment="#")


@notebook
def first_look(pd, corpus):
    df = spending(pd, corpus)
    yield from (df.head(), df.shape, df.dtypes, df.describe(), df.isna().mean(), df.nunique())
    yield df.describe(include="str")
    yield df.sample(5, random_state=42)
    yield df.sample(frac=0.1, random_state=0)
    yield df.amount.quantile([0.1, 0.5, 0.9])
    yield df.duplicated().sum()


@notebook
def top_suppliers(pd, corpus):
    df = spending(pd, corpus)
    totals = df.groupby("supplier")["amount"].agg(["sum", "count", "mean"]).round(2)
    yield totals.sort_values("sum", ascending=False).head(10)
    share = df.groupby("expense_area").amount.sum() / df.amount.sum() * 100
    yield share.sort_values(ascending=False).cumsum().round(1)
    yield df.groupby("expense_area").amount.nlargest(2)
    yield df.groupby("expense_area").amount.describe()
    yield df.groupby("expense_area").expense_type.value_counts().sort_index()


@notebook
def bands_and_flags(pd, corpus):
    df = spending(pd, corpus)
    df["band"] = pd.cut(df.amount, [0, 5e4, 1e5, np.inf], labels=["small", "medium", "large"])
    df["size"] = np.where(df.amount > 1e5, "big", "usual")
    df.loc[df.supplier.str.contains("nhs", case=False), "sector"] = "public"
    df["sector"] = df["sector"].fillna("private")
    yield df
    yield df.band.value_counts()
    yield pd.crosstab(df.sector, df["size"])
    yield df.groupby(["band", "sector"]).amount.sum().unstack(fill_value=0)


@notebook
def by_date(pd, corpus):
    df = spending(pd, corpus)
    yield df.groupby(df.date.dt.day_name()).amount.sum()
    yield df.groupby(df.date.dt.date).size()
    yield df.groupby("date").amount.sum().rolling(3).mean()
    yield df[(df.date >= "2014-01-10") & (df.date < pd.Timestamp(2014, 1, 20))]
    yield (df.date.max() - df.date).dt.days.describe()
    yield df.date + pd.to_timedelta(30, unit="D")
    yield df.date.dt.to_period("M").value_counts()


@notebook
def saving_a_result(pd, corpus):
    df = spending(pd, corpus)
    df["large"] = df.amount > 1e5
    text = df[df.amount > 5e4].to_csv()
    yield pandas.read_csv(io.StringIO(text), dtype=str)
    yield df.to_csv(index=False)
    yield df.groupby("supplier").amount.max().to_csv()
    yield pandas.read_json(io.StringIO(df[["supplier", "amount"]].to_json(orient="records")))


@notebook
def looping(pd, corpus):
    df = spending(pd, corpus)
    large = df[df.amount > 5e5]
    yield [(number, row["supplier"]) for number, row in large.iterrows()]
    yield [(row.Index, row.amount) for row in large.itertuples()]
    yield [(area, len(rows)) for area, rows in large.groupby("expense_area")]
    yield df.groupby("expense_area").get_group("Capital")
    yield dict(df.expense_area.value_counts().items())


@notebook
def election_results(pd, corpus):
    df = votes(pd, corpus)
    yield df
    second = df.query("Gebietsart == 'Land' and Gruppenart == 'Partei' and Stimme == 2")
    yield second.pivot_table(index="Gebietsname", columns="Gruppenname", values="Prozent")
    yield second.pivot(index="Gebietsname", columns="Gruppenname", values="Anzahl")
    yield second.loc[second.groupby("Gebietsname")["Anzahl"].idxmax(), ["Gebietsname", "Prozent"]]


@notebook
def winners(pd, corpus):
    df = votes(pd, corpus)
    first = df[(df.Gebietsart == "Wahlkreis") & (df.Stimme == 1) & (df.Gruppenart == "Partei")]
    first = first.dropna(subset=["Anzahl"]).copy()
    first["Anzahl"] = first["Anzahl"].astype(int)
    first["place"] = first.groupby("Gebietsnummer")["Anzahl"].rank(ascending=False).astype(int)
    yield first[first.place == 1].Gruppenname.value_counts(normalize=True).mul(100).round(1)
    best = first.sort_values(["Gebietsnummer", "Anzahl"], ascending=[True, False])
    yield best.groupby("Gebietsnummer").head(2).groupby("Gebietsnummer").Anzahl.diff().dropna()
    yield first[["Prozent", "VorpProzent", "Anzahl"]].corr()
    yield first.Prozent.corr(first.VorpProzent)


@notebook
def joining_levels(pd, corpus):
    df = votes(pd, corpus)
    states = df.loc[df.Gebietsart == "Land", ["Gebietsnummer", "Gebietsname"]].drop_duplicates()
    seats = df[df.Gebietsart == "Wahlkreis"].drop_duplicates("Gebietsnummer")
    both = seats.merge(
        states, left_on="UegGebietsnummer", right_on="Gebietsnummer", suffixes=("", "_state")
    )
    yield both.groupby("Gebietsname_state").size().reset_index(name="seats")
    names = states.set_index("Gebietsnummer")["Gebietsname"]
    yield seats.UegGebietsnummer.map(names).str.upper().unique()
    yield seats.UegGebietsnummer.map(names.to_dict()).value_counts().sort_index()


@notebook
def climate(pd, corpus):
    df = temperatures(pd, corpus)
    months = df.loc[:, "Jan":"Dec"]
    yield months.mean(axis=1).rolling(10, center=True).mean()
    yield (months - months.mean()) / months.std()
    yield months.groupby(months.index // 10 * 10).mean()
    yield months.max().idxmax(), df["J-D"].idxmax(), df["J-D"].nlargest(5)
    yield months.reset_index().melt("Year", var_name="month").dropna().tail()
    yield df.loc[1950:1960, ["Jan", "Jul"]]
    yield df[df.index >= 2000].Jan.diff()


@notebook
def world(pd, corpus):
    df = countries(pd, corpus)
    df["name"] = df["name"].str["common"].astype(str)
    df["neighbours"] = df.borders.str.len()
    yield df.drop(columns="borders").nlargest(10, "area")
    yield df.groupby("region").agg(n=("cca3", "count"), inland=("landlocked", "mean"))
    yield df.explode("borders").borders.value_counts().head(10)
    yield df.groupby("region").landlocked.value_counts(normalize=True)
    yield df[~df.landlocked & df.region.isin(["Europe", "Asia"])].name.tolist()
    yield df.borders.str[0].dropna().tolist(), df.borders.str[-2].dropna().tolist()
    yield df[df.region == "Oceania"].cca3.str.cat(sep=", ")


@notebook
def places(pd, corpus):
    df = cities(pd, corpus)
    yield df
    yield df.groupby("PROV_ID")[["LAT", "LON"]].agg(["min", "max"])
    df["away"] = np.sqrt((df.LAT - 45.4) ** 2 + (df.LON + 75.7) ** 2)
    yield df.nsmallest(5, "away")
    yield df.NAME.str.split().str[0].astype(str).value_counts().head()
    yield df.NAME.str.extract(r"^(?P<saint>Saint|St\.?)[ -](?P<rest>.+)$").dropna()
    yield df.assign(z=df.LAT - df.groupby("PROV_ID").LAT.transform("mean")).query("z > 5")
    yield (
        np.floor(df.LAT),
        np.ceil(df.LON),
        np.exp(df.LAT),
        np.maximum(df.LAT, 50),
        np.round(df.LON, 1),
    )


@notebook
def admissions(pd, corpus):
    df = pd.read_csv(corpus / "csv/uk-nhs-utf16le.csv", encoding="utf-16", na_values="*")
    yield df.select_dtypes("number").sum()
    yield df.groupby("Organisation_classification").sum(numeric_only=True)
    yield df.iloc[:, :6].set_index("Organisation_code").sort_index(kind="stable").head(20)
    yield (df.isnull().sum() / len(df)).sort_values(kind="stable")


@notebook
def budget(pd, corpus):
    df = pd.read_csv(corpus / "csv/de-research-budget-cp1252.csv", encoding="cp1252", dtype=str)
    df = df.loc[:, ~df.columns.str.contains("^Unnamed")].dropna(how="all")
    df[["LP", "Bezeichnung"]] = df[["LP", "Bezeichnung"]].ffill()
    yield df
    yield df.groupby(df.LP.str[0])["Kapitel/Titel"].nunique()
    yield df.Bezeichnung.str.upper().str.len().max()


@notebook
def xml_rows(pd, corpus):
    df = pd.read_xml(corpus / "xml/stackexchange-votes.xml", parser="etree", xpath=".//row")
    df["CreationDate"] = pd.to_datetime(df.CreationDate)
    yield df
    yield df.groupby([df.CreationDate.dt.month, "VoteTypeId"]).size().unstack()
    yield df.VoteTypeId.replace({2: 1, 3: -1}).groupby(df.PostId).sum().nlargest(5)
    yield df.UserId.astype("Int64").dropna()


@notebook
def books(pd, corpus):
    df = pd.read_xml(corpus / "xml/pandas-baby-names.xml", parser="etree", encoding="latin-1")
    yield df
    yield df.malename + " & " + df.femalename + " (" + df["rank"].astype(str) + ")"
    yield df.set_index("rank").to_dict("index")


@notebook
def workbook(pd, corpus):
    path = corpus / "xlsx/messytables-large.xlsx"
    names = ["series", "code", "issued", "redeemed"]
    df = pd.read_excel(path, header=None, skiprows=6, nrows=3, usecols="A:D", names=names)
    yield df
    yield df.set_index("code").pipe(lambda x: x.redeemed / x.issued)


@notebook
def building_a_frame(pd, corpus):
    df = spending(pd, corpus)
    rates = pd.DataFrame({"expense_area": ["Capital", "Pathology"], "rate": [0.2, 0.05]})
    taxed = df.merge(rates, how="left", on="expense_area")
    df["tax"] = taxed.amount * taxed.rate.fillna(0)
    yield df.tax.sum()
    yield pd.concat([df.head(2), df.tail(2)]).supplier.tolist()
    yield pd.DataFrame({"total": df.groupby("supplier").amount.sum(), "unit": "GBP"})
    yield df.amount.map(pd.Series({31896.06: "first"})).dropna()


@notebook
def mixing_in_small_results(pd, corpus):
    df = spending(pd, corpus)
    top = df.supplier.value_counts().head(3)
    yield df[df.supplier.isin(top.index)].supplier.unique()
    yield df.supplier.map(top)
    yield df.merge(top.reset_index(), on="supplier")
    yield pd.DataFrame(top).reset_index()
    yield pd.isna(top), pd.notna(top), pd.to_numeric(top)
    yield df.fillna({"amount": df.amount.median()}).amount.clip(*df.amount.quantile([0.05, 0.95]))


@notebook
def tidying_labels(pd, corpus):
    df = spending(pd, corpus)
    stats = df.groupby("expense_area").agg({"amount": ["sum", "max"], "supplier": "nunique"})
    stats.columns = ["_".join(label) for label in stats.columns]
    yield stats.reset_index()
    yield stats.rename(index={"Capital": "Investment"})
    yield stats.reindex(columns=["amount_max", "absent"])
    yield stats.loc["Capital":"Pathology"]
    yield stats.amount_sum.idxmax(), stats.amount_sum["Capital"], stats.at["Capital", "amount_max"]
    yield stats.amount_sum.get("absent", 0), "Capital" in stats.index


@pytest.mark.parametrize("body", NOTEBOOKS, ids=lambda body: body.__name__)
def test_notebook(body, corpus):
    for ours, theirs in zip(body(tamis.frame, corpus), body(pandas, corpus), strict=True):
        assert_same(ours, theirs)
