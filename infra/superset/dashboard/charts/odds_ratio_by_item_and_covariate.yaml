slice_name: Odds ratio by item and covariate (1 if not detected)
viz_type: heatmap_v2
params:
  viz_type: heatmap_v2
  x_axis: covariate
  groupby: scale_item
  metric: {expressionType: SQL, sqlExpression: MAX(CASE WHEN detected THEN odds_ratio ELSE 1 END), label: largest
      odds ratio, hasCustomLabel: true}
  adhoc_filters: []
  row_limit: 10000
  sort_x_axis: alpha_asc
  sort_y_axis: alpha_desc
  normalize_across: heatmap
  linear_color_scheme: superset_seq_1
  value_bounds: [1, 5]
  xscale_interval: 1
  yscale_interval: 1
  x_axis_label_rotation: 30
  show_values: true
  show_legend: false
  show_percentage: false
  y_axis_format: .1f
  left_margin: auto
  bottom_margin: auto
uuid: b4654bbd-1793-57f4-abb0-755fed51d786
version: 1.0.0
dataset_uuid: 22f6c9b6-66b8-550f-a855-81cc9d69c6a0
