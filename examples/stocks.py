"""Which portfolio's risk rises when the market falls? CAP on stock returns, quarter by quarter.

A "subject" is a quarter, a "region" is a stock, and a direction is a portfolio. The daily prices of
20 S&P 500 stocks from 1990 to 2022 ship with skfolio (`pip install ".[examples]"`).
"""

import numpy as np
import pandas as pd
from skfolio.datasets import load_sp500_dataset, load_sp500_index

import capreg

returns = np.log(load_sp500_dataset()).diff().dropna()
market = np.log(load_sp500_index()["SP500"]).diff().dropna()

cohort = capreg.Cohort.from_series(dict(list(returns.groupby(returns.index.to_period("Q")))))
market_by_quarter = market.groupby(market.index.to_period("Q")).sum()
table = pd.DataFrame(
    {
        "quarter": market_by_quarter.index.astype(str),
        "year": market_by_quarter.index.year,
        "market_percent": 100 * market_by_quarter.to_numpy(),
    }
)

# Volatility persists from one quarter to the next, so whole years are the independent units.
fit = capreg.fit(cohort, table, "market_percent", adjust="year", cluster="year")
print(fit.summary())
print(fit.patterns.round(2))
fit.report("stocks.html")
