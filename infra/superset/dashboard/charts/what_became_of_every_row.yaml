slice_name: What became of every row
viz_type: table
params:
  viz_type: table
  query_mode: raw
  all_columns: [scale, stratum, occasion, step, n]
  order_by_cols: ['["scale", true]', '["stratum", true]', '["stage", true]', '["occasion", true]', '["position",
      true]']
  adhoc_filters: []
  row_limit: 1000
  allow_render_html: false
  show_cell_bars: false
  table_timestamp_format: '%Y-%m-%d %H:%M'
  column_config:
    n: {d3NumberFormat: ',d'}
uuid: a331ef99-563b-580d-a42b-7c9a06291bee
version: 1.0.0
dataset_uuid: d8d57717-da60-5558-800d-c9b6e1c733f6
