runtime_sources += files(
  'direct.c',
  'fetch.c',
  'fold_calls.c',
  'fold_spans.c',
  'fold_table.c',
  'fold_values.c',
  'heap.c',
  'hook.c',
  'locks.c',
  'probe.c',
  'python_note.c',
  'ring.c',
  'stacks.c',
  'unwind.c',
  'safe_read.c',
  'system_calls.c',
  'script/facts.c',
  'script/transaction.c',
)

# The controller runs scripts too.
script_machine_sources = files(
  'script/cache.c',
  'script/interpret.c',
  'script/maps.c',
  'script/store.c',
  'script/values.c',
  'script/waits.c',
)
runtime_sources += script_machine_sources
library_sources += script_machine_sources

# And it copies the arguments of a stopped thread's system call.
runtime_sources += files('call_pieces.c')
library_sources += files('call_pieces.c')

# And it reads Python's frames from outside.
python_walk_sources = files('python_code.c', 'python_frames.c')
runtime_sources += python_walk_sources
library_sources += python_walk_sources

# The code that enters the target takes none of the project's flags: no sanitizer, no hardening
# that calls into a C library, and no register that the routines do not save.
runtime_flags += [
  '-std=gnu17', '-O2', '-Wall', '-Wextra', '-ffreestanding', '-fPIE', '-fvisibility=hidden',
  '-fno-stack-protector', '-fcf-protection=none', '-fno-asynchronous-unwind-tables',
  '-ffunction-sections', '-U_FORTIFY_SOURCE', '-I' + meson.project_source_root() / 'src',
] + (get_option('werror') ? ['-Werror'] : [])

runtime_objects = generator(find_program(cc.cmd_array()[-1]),
  output: '@BASENAME@.o',
  depfile: '@BASENAME@.d',
  arguments: runtime_flags + ['-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
).process(runtime_sources)

runtime_elf = custom_target('runtime.elf',
  input: runtime_objects,
  output: 'runtime.elf',
  depend_files: 'runtime.ld',
  command: [cc.cmd_array()[-1], '-nostdlib', '-static', '-no-pie', '-Wl,--gc-sections,-e,header',
            '-Wl,--build-id=none,-T,' + meson.current_source_dir() / 'runtime.ld',
            '@INPUT@', '-o', '@OUTPUT@'],
)

runtime_bin = custom_target('runtime.bin',
  input: runtime_elf,
  output: 'runtime.bin',
  command: [find_program('objcopy'), '-O', 'binary', '-j', '.text', '@INPUT@', '@OUTPUT@'],
)

library_sources += custom_target('runtime_image.o',
  input: ['image.S', runtime_bin],
  output: 'runtime_image.o',
  command: [cc.cmd_array()[-1], '-Wa,-I' + meson.current_build_dir(), '-c', '@INPUT0@',
            '-o', '@OUTPUT@'],
)
