library_sources += files(
  'borrowed_stack.c',
  'scope.c',
  'selection.c',
  'span_sources.c',
  'stub_log.c',
  'undecided.c',
)
