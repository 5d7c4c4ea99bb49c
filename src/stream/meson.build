library_sources += files(
  'allocation.c',
  'catalog.c',
  'names.c',
  'recording/catalog_codec.c',
  'recording/chunk.c',
  'recording/event_decoder.c',
  'recording/event_encoder.c',
  'recording/reader.c',
  'recording/writer.c',
  'stream.c',
  'value.c',
  'window.c',
)
