project('sonde', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=0.61',
  default_options: ['c_std=gnu17', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DSONDE_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes',
  language: 'c',
)

public_includes = include_directories('include')
includes = [public_includes, include_directories('src')]

older = '. docs/building.md says which systems have it.'
zydis = cc.find_library('Zydis')
if not cc.has_header_symbol('Zydis/Zydis.h', 'ZydisDecoderDecodeInstruction')
  error('sonde needs Zydis 4 or later' + older)
endif
if not cc.has_function('strerrorname_np')
  error('sonde needs glibc 2.32 or later' + older)
endif

libraries = [
  dependency('threads'),
  dependency('zlib'),
  dependency('liblzma'),
  dependency('ncursesw'),
  dependency('libseccomp'),
  cc.find_library('json-c', has_headers: 'json-c/json_tokener.h'),
  zydis,
  cc.find_library('iberty'),
  cc.find_library('m'),
]
foreach name, oldest : {'libelf': '0.171', 'libdw': '0.171', 'libzstd': '1.4', 'libbpf': '1.0'}
  found = dependency(name)
  if found.version().version_compare('<' + oldest)
    error('sonde needs @0@ @1@ or later, not @2@'.format(name, oldest, found.version()) + older)
  endif
  libraries += found
endforeach

# Each folder adds its files to one of these.
library_sources = []
command_sources = []
runtime_sources = []
runtime_flags = []
subdir('src')
subdir('tools')
subdir('viewer')

library = static_library('sonde', library_sources,
  include_directories: includes,
  dependencies: libraries,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)

version_script = meson.current_source_dir() / 'src/libsonde.map'
shared_library('sonde',
  link_whole: library,
  dependencies: libraries,
  link_args: '-Wl,--version-script=' + version_script,
  link_depends: version_script,
  version: meson.project_version(),
  soversion: '0',
  install: true,
)
install_subdir('include/sonde', install_dir: get_option('includedir'))
import('pkgconfig').generate(
  name: 'sonde',
  description: 'Probes, counters and samples as one time-ordered stream of events',
  libraries: ['-L${libdir}', '-lsonde'],
)

command = executable('sonde', command_sources,
  include_directories: includes,
  link_with: library,
  dependencies: libraries,
  install: true,
)

subdir('packaging')
subdir('tests/fuzz')
subdir('tests/unit')
