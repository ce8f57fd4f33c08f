slice_name: Analyses
viz_type: table
params:
  viz_type: table
  query_mode: raw
  all_columns: [scale, stratum, analysis, status, n_used, headline, reason]
  order_by_cols: ['["scale", true]', '["stratum", true]', '["analysis", true]']
  adhoc_filters: []
  row_limit: 1000
  allow_render_html: false
  show_cell_bars: false
  table_timestamp_format: '%Y-%m-%d %H:%M'
  column_config:
    n_used: {d3NumberFormat: ',d'}
    headline: {columnWidth: 380}
uuid: 53a6f775-f3c8-598b-bcce-11feb8f3fe50
version: 1.0.0
dataset_uuid: 4ec23426-f139-540e-92ba-0a601ad68350
