slice_name: Odds ratios of material findings
viz_type: echarts_timeseries_line
params:
  viz_type: echarts_timeseries_line
  x_axis: version
  metrics:
  - {expressionType: SQL, sqlExpression: MAX(odds_ratio), label: largest odds ratio, hasCustomLabel: true}
  groupby: [finding]
  adhoc_filters:
  - {expressionType: SQL, clause: WHERE, sqlExpression: material}
  row_limit: 10000
  show_legend: true
  legendType: scroll
  rich_tooltip: true
  xAxisForceCategorical: true
  x_axis_sort: version
  x_axis_sort_asc: true
  truncate_metric: true
  markerEnabled: true
  markerSize: 8
  y_axis_format: .1f
  legendOrientation: right
  legendMargin: 380
  x_axis_title: version
  x_axis_title_margin: 30
uuid: 4011aab9-fe29-5b1e-bbcb-90e9a4e0d161
version: 1.0.0
dataset_uuid: 841c0cca-32c7-5d89-b788-00e2a56c753e
