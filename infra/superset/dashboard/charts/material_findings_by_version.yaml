slice_name: Material findings by version
viz_type: echarts_timeseries_bar
params:
  viz_type: echarts_timeseries_bar
  x_axis: version
  metrics:
  - {expressionType: SQL, sqlExpression: SUM(n_material), label: material findings, hasCustomLabel: true}
  groupby: [scale]
  adhoc_filters: []
  row_limit: 10000
  show_legend: true
  legendType: scroll
  rich_tooltip: true
  xAxisForceCategorical: true
  x_axis_sort: version
  x_axis_sort_asc: true
  truncate_metric: true
  y_axis_format: ~r
  stack: Stack
  x_axis_title: version
  x_axis_title_margin: 30
uuid: 716b7a4f-3272-5814-be2f-b591df2b1d96
version: 1.0.0
dataset_uuid: d60a49ee-135f-56df-be85-d4aa7dd7fd2a
