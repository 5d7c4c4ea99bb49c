library_sources += files(
  'chain.c',
  'fields.c',
  'joined_tally.c',
  'open_spans.c',
  'pairing.c',
  'relay.c',
  'sides.c',
  'within.c',
)
