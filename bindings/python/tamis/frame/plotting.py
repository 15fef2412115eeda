"""`pandas.plotting`. Like all of pandas' functions, these take a lazy frame and collect it."""

from pandas.plotting import (
    andrews_curves,
    autocorrelation_plot,
    bootstrap_plot,
    boxplot,
    deregister_matplotlib_converters,
    lag_plot,
    parallel_coordinates,
    plot_params,
    radviz,
    register_matplotlib_converters,
    scatter_matrix,
    table,
)

__all__ = [
    "andrews_curves",
    "autocorrelation_plot",
    "bootstrap_plot",
    "boxplot",
    "deregister_matplotlib_converters",
    "lag_plot",
    "parallel_coordinates",
    "plot_params",
    "radviz",
    "register_matplotlib_converters",
    "scatter_matrix",
    "table",
]
