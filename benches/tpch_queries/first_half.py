"""Queries 1 to 11."""

from datetime import datetime

from tpch_queries.common import during, nation_named, nations_of, with_revenue


def q1(read):
    items = read("lineitem")
    items = with_revenue(items[items["l_shipdate"] <= datetime.fromisoformat("1998-09-02")])
    items = items.assign(charge=items["revenue"] * (1 + items["l_tax"]))
    return items.groupby(["l_returnflag", "l_linestatus"], as_index=False).agg(
        sum_qty=("l_quantity", "sum"),
        sum_base_price=("l_extendedprice", "sum"),
        sum_disc_price=("revenue", "sum"),
        sum_charge=("charge", "sum"),
        avg_qty=("l_quantity", "mean"),
        avg_price=("l_extendedprice", "mean"),
        avg_disc=("l_discount", "mean"),
        count_order=("l_quantity", "size"),
    )


def q2(read):
    part = read("part")
    part = part[(part["p_size"] == 15) & part["p_type"].str.endswith("BRASS")]
    suppliers = read("supplier").merge(
        nations_of(read, "EUROPE"), left_on="s_nationkey", right_on="n_nationkey"
    )
    offers = (
        read("partsupp")
        .merge(part, left_on="ps_partkey", right_on="p_partkey")
        .merge(suppliers, left_on="ps_suppkey", right_on="s_suppkey")
    )
    lowest = offers.groupby("p_partkey")["ps_supplycost"].transform("min")
    best = offers[offers["ps_supplycost"] == lowest]
    best = best[
        [
            "s_acctbal",
            "s_name",
            "n_name",
            "p_partkey",
            "p_mfgr",
            "s_address",
            "s_phone",
            "s_comment",
        ]
    ]
    return best.sort_values(
        ["s_acctbal", "n_name", "s_name", "p_partkey"], ascending=[False, True, True, True]
    ).head(100)


def q3(read):
    day = datetime.fromisoformat("1995-03-15")
    customer, orders, items = read("customer"), read("orders"), read("lineitem")
    customer = customer[customer["c_mktsegment"] == "BUILDING"]
    orders = orders[orders["o_orderdate"] < day].merge(
        customer, left_on="o_custkey", right_on="c_custkey"
    )
    items = items[items["l_shipdate"] > day].merge(
        orders, left_on="l_orderkey", right_on="o_orderkey"
    )
    return (
        with_revenue(items)
        .groupby(["l_orderkey", "o_orderdate", "o_shippriority"], as_index=False)
        .agg(revenue=("revenue", "sum"))[["l_orderkey", "revenue", "o_orderdate", "o_shippriority"]]
        .sort_values(["revenue", "o_orderdate"], ascending=[False, True])
        .head(10)
    )


def q4(read):
    items = read("lineitem")
    late = items[items["l_commitdate"] < items["l_receiptdate"]]
    orders = during(read("orders"), "o_orderdate", "1993-07-01", "1993-10-01")
    return (
        late.merge(orders, left_on="l_orderkey", right_on="o_orderkey")
        .groupby("o_orderpriority", as_index=False)
        .agg(order_count=("o_orderkey", "nunique"))
    )


def q5(read):
    customer = read("customer").merge(
        nations_of(read, "ASIA"), left_on="c_nationkey", right_on="n_nationkey"
    )
    orders = during(read("orders"), "o_orderdate", "1994-01-01", "1995-01-01").merge(
        customer, left_on="o_custkey", right_on="c_custkey"
    )
    items = (
        read("lineitem")
        .merge(orders, left_on="l_orderkey", right_on="o_orderkey")
        .merge(
            read("supplier"),
            left_on=["l_suppkey", "c_nationkey"],
            right_on=["s_suppkey", "s_nationkey"],
        )
    )
    return (
        with_revenue(items)
        .groupby("n_name", as_index=False)
        .agg(revenue=("revenue", "sum"))
        .sort_values("revenue", ascending=False)
    )


def q6(read):
    items = during(read("lineitem"), "l_shipdate", "1994-01-01", "1995-01-01")
    items = items[items["l_discount"].between(0.05, 0.07) & (items["l_quantity"] < 24)]
    return {"revenue": (items["l_extendedprice"] * items["l_discount"]).sum()}


def q7(read):
    nation = read("nation")
    nation = nation[nation["n_name"].isin(["FRANCE", "GERMANY"])][["n_nationkey", "n_name"]]
    supplier = read("supplier").merge(
        nation.rename(columns={"n_nationkey": "s_nationkey", "n_name": "supp_nation"})
    )
    customer = read("customer").merge(
        nation.rename(columns={"n_nationkey": "c_nationkey", "n_name": "cust_nation"})
    )
    orders = read("orders").merge(customer, left_on="o_custkey", right_on="c_custkey")
    items = (
        during(read("lineitem"), "l_shipdate", "1995-01-01", "1997-01-01")
        .merge(supplier, left_on="l_suppkey", right_on="s_suppkey")
        .merge(orders, left_on="l_orderkey", right_on="o_orderkey")
    )
    items = with_revenue(items[items["supp_nation"] != items["cust_nation"]])
    return (
        items.assign(l_year=items["l_shipdate"].dt.year)
        .groupby(["supp_nation", "cust_nation", "l_year"], as_index=False)
        .agg(revenue=("revenue", "sum"))
    )


def q8(read):
    part = read("part")
    part = part[part["p_type"] == "ECONOMY ANODIZED STEEL"]
    customer = read("customer").merge(
        nations_of(read, "AMERICA")[["n_nationkey"]], left_on="c_nationkey", right_on="n_nationkey"
    )
    orders = during(read("orders"), "o_orderdate", "1995-01-01", "1997-01-01").merge(
        customer[["c_custkey"]], left_on="o_custkey", right_on="c_custkey"
    )
    items = with_revenue(
        read("lineitem")
        .merge(part, left_on="l_partkey", right_on="p_partkey")
        .merge(orders, left_on="l_orderkey", right_on="o_orderkey")
        .merge(read("supplier"), left_on="l_suppkey", right_on="s_suppkey")
        .merge(read("nation"), left_on="s_nationkey", right_on="n_nationkey")
    )
    years = (
        items.assign(
            o_year=items["o_orderdate"].dt.year,
            brazil=items["revenue"].where(items["n_name"] == "BRAZIL", 0.0),
        )
        .groupby("o_year", as_index=False)
        .agg(brazil=("brazil", "sum"), total=("revenue", "sum"))
    )
    return years.assign(mkt_share=years["brazil"] / years["total"])[["o_year", "mkt_share"]]


def q9(read):
    part = read("part")
    part = part[part["p_name"].str.contains("green")]
    offers = (
        read("partsupp")
        .merge(part, left_on="ps_partkey", right_on="p_partkey")
        .merge(read("supplier"), left_on="ps_suppkey", right_on="s_suppkey")
        .merge(read("nation"), left_on="s_nationkey", right_on="n_nationkey")
    )
    items = with_revenue(
        read("lineitem")
        .merge(offers, left_on=["l_partkey", "l_suppkey"], right_on=["ps_partkey", "ps_suppkey"])
        .merge(read("orders"), left_on="l_orderkey", right_on="o_orderkey")
    )
    return (
        items.assign(
            nation=items["n_name"],
            o_year=items["o_orderdate"].dt.year,
            amount=items["revenue"] - items["ps_supplycost"] * items["l_quantity"],
        )
        .groupby(["nation", "o_year"], as_index=False)
        .agg(sum_profit=("amount", "sum"))
        .sort_values(["nation", "o_year"], ascending=[True, False])
    )


def q10(read):
    items = read("lineitem")
    orders = during(read("orders"), "o_orderdate", "1993-10-01", "1994-01-01")
    items = (
        items[items["l_returnflag"] == "R"]
        .merge(orders, left_on="l_orderkey", right_on="o_orderkey")
        .merge(read("customer"), left_on="o_custkey", right_on="c_custkey")
        .merge(read("nation"), left_on="c_nationkey", right_on="n_nationkey")
    )
    keys = ["c_custkey", "c_name", "c_acctbal", "n_name", "c_address", "c_phone", "c_comment"]
    return (
        with_revenue(items)
        .groupby(keys, as_index=False)
        .agg(revenue=("revenue", "sum"))[[*keys[:2], "revenue", *keys[2:]]]
        .sort_values("revenue", ascending=False)
        .head(20)
    )


def q11(read):
    supplier = read("supplier").merge(
        nation_named(read, "GERMANY"), left_on="s_nationkey", right_on="n_nationkey"
    )
    stock = read("partsupp").merge(supplier, left_on="ps_suppkey", right_on="s_suppkey")
    stock = stock.assign(value=stock["ps_supplycost"] * stock["ps_availqty"])
    # Rounded to cents, so that the order of additions cannot break a tie.
    parts = stock.groupby("ps_partkey", as_index=False).agg(value=("value", "sum")).round(2)
    parts = parts[parts["value"] > stock["value"].sum() * 0.0001]
    return parts.sort_values(["value", "ps_partkey"], ascending=[False, True])
