library_sources += files(
  'colon_form.c',
  'event_names.c',
  'labels.c',
  'parse_expression.c',
  'parse_literal.c',
  'parse_place.c',
  'parse_probe.c',
  'pattern.c',
  'probe.c',
  'recorded.c',
  'saved.c',
  'span.c',
)
