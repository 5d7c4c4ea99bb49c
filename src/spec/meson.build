library_sources += files(
  'parse_expression.c',
  'parse_literal.c',
  'parse_place.c',
  'parse_probe.c',
  'pattern.c',
  'probe.c',
)
