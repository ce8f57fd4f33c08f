slice_name: Missing data
viz_type: echarts_timeseries_bar
params:
  viz_type: echarts_timeseries_bar
  x_axis: column_name
  metrics:
  - {expressionType: SQL, sqlExpression: MAX(share), label: share missing, hasCustomLabel: true}
  groupby: []
  adhoc_filters:
  - {expressionType: SQL, clause: WHERE, sqlExpression: check_name = 'missing'}
  row_limit: 10000
  show_legend: false
  legendType: scroll
  rich_tooltip: true
  xAxisForceCategorical: true
  x_axis_sort: column_name
  x_axis_sort_asc: true
  truncate_metric: true
  y_axis_format: .1%
  orientation: horizontal
uuid: 191b4fcb-d1fd-5f66-a024-3f0f4e2d0bff
version: 1.0.0
dataset_uuid: 69a6a806-bf6b-57b0-b6a0-6ac1386ba34c
