subdir('syntax')

library_sources += files(
  'format.c',
  'shown_text.c',
)
