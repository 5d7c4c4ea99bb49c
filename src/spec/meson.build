library_sources += files(
  'event_names.c',
  'parse_expression.c',
  'parse_literal.c',
  'parse_place.c',
  'parse_probe.c',
  'pattern.c',
  'probe.c',
  'saved.c',
)
