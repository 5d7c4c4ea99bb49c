library_sources += files(
  'borrowed_stack.c',
  'scope.c',
  'selection.c',
  'span_sources.c',
  'stop_desk.c',
  'stub_log.c',
  'undecided.c',
)
