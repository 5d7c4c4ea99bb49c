library_sources += custom_target('viewer',
  input: ['bundle.py', 'page.html', 'page.css'],
  output: 'viewer.c',
  depfile: 'viewer.d',
  command: [find_program('python3'), '@INPUT0@', '@OUTPUT@', '@DEPFILE@'],
)
