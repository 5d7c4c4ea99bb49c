library_sources += files(
  'chain.c',
  'condition.c',
  'fields.c',
  'open_spans.c',
  'pairing.c',
  'relay.c',
  'sides.c',
  'within.c',
)
