slice_name: People by version
viz_type: echarts_timeseries_line
params:
  viz_type: echarts_timeseries_line
  x_axis: version
  metrics:
  - {expressionType: SQL, sqlExpression: SUM(n_people), label: people, hasCustomLabel: true}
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
  markerEnabled: true
  markerSize: 8
  y_axis_format: ',d'
  x_axis_title: version
  x_axis_title_margin: 30
uuid: f94f1c1e-d1d9-50bd-85a6-1c3a08441653
version: 1.0.0
dataset_uuid: d60a49ee-135f-56df-be85-d4aa7dd7fd2a
