library_sources += files(
  'doubt.c',
  'flow.c',
  'flow_graph.c',
  'functions.c',
  'instances.c',
  'instructions.c',
  'line_search.c',
  'lines.c',
  'names.c',
  'not_found.c',
  'resolve.c',
  'source_text.c',
)
