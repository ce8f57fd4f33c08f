slice_name: Checks of the extract, warnings first
viz_type: table
params:
  viz_type: table
  query_mode: raw
  all_columns: [outcome, check_name, column_name, n, share, detail]
  order_by_cols: ['["passed", true]', '["check_name", true]', '["column_name", true]']
  adhoc_filters: []
  row_limit: 1000
  allow_render_html: false
  show_cell_bars: false
  table_timestamp_format: '%Y-%m-%d %H:%M'
  column_config:
    share: {d3NumberFormat: .1%}
    n: {d3NumberFormat: ',d'}
uuid: 909cab2f-e2ea-5f87-8e4a-bd1f5200a34f
version: 1.0.0
dataset_uuid: 69a6a806-bf6b-57b0-b6a0-6ac1386ba34c
