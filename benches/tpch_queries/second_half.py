"""Queries 12 to 22."""

from tpch_queries.common import during, nation_named, with_revenue


def q12(read):
    items = during(read("lineitem"), "l_receiptdate", "1994-01-01", "1995-01-01")
    items = items[
        items["l_shipmode"].isin(["MAIL", "SHIP"])
        & (items["l_commitdate"] < items["l_receiptdate"])
        & (items["l_shipdate"] < items["l_commitdate"])
    ]
    items = read("orders").merge(items, left_on="o_orderkey", right_on="l_orderkey")
    is_high = items["o_orderpriority"].isin(["1-URGENT", "2-HIGH"])
    return (
        items.assign(high=is_high, low=~is_high)
        .groupby("l_shipmode", as_index=False)
        .agg(high_line_count=("high", "sum"), low_line_count=("low", "sum"))
    )


def q13(read):
    orders = read("orders")
    orders = orders[~orders["o_comment"].str.contains("special.*requests")]
    return (
        read("customer")
        .merge(orders, how="left", left_on="c_custkey", right_on="o_custkey")
        .groupby("c_custkey", as_index=False)
        .agg(c_count=("o_orderkey", "count"))
        .groupby("c_count", as_index=False)
        .agg(custdist=("c_custkey", "size"))
        .sort_values(["custdist", "c_count"], ascending=False)
    )


def q14(read):
    items = during(read("lineitem"), "l_shipdate", "1995-09-01", "1995-10-01")
    items = with_revenue(items.merge(read("part"), left_on="l_partkey", right_on="p_partkey"))
    promoted = items["revenue"].where(items["p_type"].str.startswith("PROMO"), 0.0)
    sums = items.assign(promoted=promoted)[["promoted", "revenue"]].sum()
    return {"promo_revenue": 100 * sums["promoted"] / sums["revenue"]}


def q15(read):
    items = with_revenue(during(read("lineitem"), "l_shipdate", "1996-01-01", "1996-04-01"))
    # Rounded to its exact digits, so that the order of additions cannot break the equality.
    totals = items.groupby("l_suppkey", as_index=False).agg(total_revenue=("revenue", "sum"))
    totals = totals.round(4)
    best = totals[totals["total_revenue"] == totals["total_revenue"].max()]
    best = read("supplier").merge(best, left_on="s_suppkey", right_on="l_suppkey")
    return best[["s_suppkey", "s_name", "s_address", "s_phone", "total_revenue"]].sort_values(
        "s_suppkey"
    )


def q16(read):
    part, supplier = read("part"), read("supplier")
    part = part[
        (part["p_brand"] != "Brand#45")
        & ~part["p_type"].str.startswith("MEDIUM POLISHED")
        & part["p_size"].isin([49, 14, 23, 45, 19, 3, 36, 9])
    ]
    supplier = supplier[~supplier["s_comment"].str.contains("Customer.*Complaints")]
    keys = ["p_brand", "p_type", "p_size"]
    return (
        read("partsupp")
        .merge(part, left_on="ps_partkey", right_on="p_partkey")
        .merge(supplier, left_on="ps_suppkey", right_on="s_suppkey")
        .groupby(keys, as_index=False)
        .agg(supplier_cnt=("ps_suppkey", "nunique"))
        .sort_values(["supplier_cnt", *keys], ascending=[False, True, True, True])
    )


def q17(read):
    part = read("part")
    part = part[(part["p_brand"] == "Brand#23") & (part["p_container"] == "MED BOX")]
    items = read("lineitem").merge(part, left_on="l_partkey", right_on="p_partkey")
    usual = items.groupby("p_partkey")["l_quantity"].transform("mean")
    small = items[items["l_quantity"] < 0.2 * usual]
    return {"avg_yearly": small["l_extendedprice"].sum() / 7}


def q18(read):
    totals = read("lineitem").groupby("l_orderkey", as_index=False).agg(total=("l_quantity", "sum"))
    large = (
        read("orders")
        .merge(totals[totals["total"] > 300], left_on="o_orderkey", right_on="l_orderkey")
        .merge(read("customer"), left_on="o_custkey", right_on="c_custkey")
    )
    return (
        large[["c_name", "c_custkey", "o_orderkey", "o_orderdate", "o_totalprice", "total"]]
        .sort_values(["o_totalprice", "o_orderdate"], ascending=[False, True])
        .head(100)
    )


def q19(read):
    items = read("lineitem")
    items = items[
        items["l_shipmode"].isin(["AIR", "AIR REG"])
        & (items["l_shipinstruct"] == "DELIVER IN PERSON")
    ].merge(read("part"), left_on="l_partkey", right_on="p_partkey")

    def kind(brand, size, containers, least, largest):
        return (
            (items["p_brand"] == brand)
            & items["p_container"].isin([f"{size} {each}" for each in containers.split()])
            & items["l_quantity"].between(least, least + 10)
            & items["p_size"].between(1, largest)
        )

    chosen = items[
        kind("Brand#12", "SM", "CASE BOX PACK PKG", 1, 5)
        | kind("Brand#23", "MED", "BAG BOX PKG PACK", 10, 10)
        | kind("Brand#34", "LG", "CASE BOX PACK PKG", 20, 15)
    ]
    return {"revenue": with_revenue(chosen)["revenue"].sum()}


def q20(read):
    part = read("part")
    part = part[part["p_name"].str.startswith("forest")]
    shipped = (
        during(read("lineitem"), "l_shipdate", "1994-01-01", "1995-01-01")
        .merge(part, left_on="l_partkey", right_on="p_partkey")
        .groupby(["l_partkey", "l_suppkey"], as_index=False)
        .agg(shipped=("l_quantity", "sum"))
    )
    stock = read("partsupp").merge(
        shipped, left_on=["ps_partkey", "ps_suppkey"], right_on=["l_partkey", "l_suppkey"]
    )
    excess = stock[stock["ps_availqty"] > 0.5 * stock["shipped"]][["ps_suppkey"]].drop_duplicates()
    return (
        read("supplier")
        .merge(nation_named(read, "CANADA"), left_on="s_nationkey", right_on="n_nationkey")
        .merge(excess, left_on="s_suppkey", right_on="ps_suppkey")[["s_name", "s_address"]]
        .sort_values("s_name")
    )


def q21(read):
    items, orders = read("lineitem"), read("orders")
    late = items[items["l_receiptdate"] > items["l_commitdate"]]
    everyone = items.groupby("l_orderkey", as_index=False).agg(suppliers=("l_suppkey", "nunique"))
    waited_for = late.groupby("l_orderkey", as_index=False).agg(late=("l_suppkey", "nunique"))
    supplier = read("supplier").merge(
        nation_named(read, "SAUDI ARABIA"), left_on="s_nationkey", right_on="n_nationkey"
    )
    return (
        late.merge(supplier, left_on="l_suppkey", right_on="s_suppkey")
        .merge(waited_for[waited_for["late"] == 1], on="l_orderkey")
        .merge(everyone[everyone["suppliers"] > 1], on="l_orderkey")
        .merge(orders[orders["o_orderstatus"] == "F"], left_on="l_orderkey", right_on="o_orderkey")
        .groupby("s_name", as_index=False)
        .agg(numwait=("l_orderkey", "size"))
        .sort_values(["numwait", "s_name"], ascending=[False, True])
        .head(100)
    )


def q22(read):
    customer = read("customer")
    customer = customer.assign(cntrycode=customer["c_phone"].str.slice(0, 2))
    customer = customer[customer["cntrycode"].isin(["13", "31", "23", "29", "30", "18", "17"])]
    usual = customer[customer["c_acctbal"] > 0]["c_acctbal"].mean()
    buyers = read("orders")[["o_custkey"]].drop_duplicates()
    rich = customer[customer["c_acctbal"] > usual].merge(
        buyers, how="left", left_on="c_custkey", right_on="o_custkey"
    )
    return (
        rich[rich["o_custkey"].isna()]
        .groupby("cntrycode", as_index=False)
        .agg(numcust=("c_acctbal", "size"), totacctbal=("c_acctbal", "sum"))
    )
