library_sources += files(
  'functions.c',
  'names.c',
  'resolve.c',
)
