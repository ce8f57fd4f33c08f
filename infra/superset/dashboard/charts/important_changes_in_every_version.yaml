slice_name: Important changes in every version
viz_type: table
params:
  viz_type: table
  query_mode: raw
  all_columns: [version, run_finished_at, scale, stratum, topic, sentence]
  order_by_cols: ['["version", false]', '["scale", true]', '["stratum", true]', '["topic", true]']
  adhoc_filters:
  - {expressionType: SQL, clause: WHERE, sqlExpression: important OR topic = 'inputs'}
  row_limit: 1000
  allow_render_html: false
  show_cell_bars: false
  table_timestamp_format: '%Y-%m-%d %H:%M'
  column_config:
    sentence: {columnWidth: 380}
uuid: 8074ed7f-8eb3-5a39-b406-0659ce93abfb
version: 1.0.0
dataset_uuid: a496974a-f67a-545a-a64b-5416efa350ad
