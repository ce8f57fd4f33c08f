slice_name: Runs, published or not
viz_type: table
params:
  viz_type: table
  query_mode: raw
  all_columns: [run_id, started_at, status, version, reason]
  order_by_cols: ['["run_id", false]']
  adhoc_filters: []
  row_limit: 1000
  allow_render_html: false
  show_cell_bars: false
  table_timestamp_format: '%Y-%m-%d %H:%M'
  column_config: {}
uuid: 54b157c6-cf62-5245-9ea1-2ae031e98a3f
version: 1.0.0
dataset_uuid: b7584c97-770a-5f91-a947-876486761061
