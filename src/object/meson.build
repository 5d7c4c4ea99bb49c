library_sources += files(
  'cfi.c',
  'debug_file.c',
  'eh_frame.c',
  'frames.c',
  'functions.c',
  'object.c',
  'relocations.c',
  'symbols.c',
)
