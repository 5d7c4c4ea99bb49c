#include "script/syntax/headers.h"

#include "arch/kernel.h"
#include "base/buffer.h"
#include "base/units.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>
#include <sys/utsname.h>

enum {
    MAX_HEADER_SIZE = 8 << 20
};

/* Stand-ins for the headers that come with a compiler, so that none need be installed. */
static const struct {
    const char *name, *text;
} built_in[] = {
    {"stddef.h", "typedef __SIZE_TYPE__ size_t;\n"
                 "typedef __PTRDIFF_TYPE__ ptrdiff_t;\n"
                 "typedef __WCHAR_TYPE__ wchar_t;\n"
                 "typedef struct { long long a; long double b; } max_align_t;\n"
                 "#define NULL 0\n"
                 "#define offsetof __builtin_offsetof\n"},
    {"stdbool.h", "#define bool _Bool\n"
                  "#define true 1\n"
                  "#define false 0\n"},
    {"stdalign.h", "#define alignas _Alignas\n"
                   "#define alignof _Alignof\n"},
    {"stdarg.h", "typedef __builtin_va_list va_list, __gnuc_va_list;\n"},
    /* Its types are known without any header. */
    {"stdint.h", "#define INT8_MAX 127\n"
                 "#define INT16_MAX 32767\n"
                 "#define INT32_MAX 2147483647\n"
                 "#define INT64_MAX 9223372036854775807L\n"
                 "#define INT8_MIN (-INT8_MAX - 1)\n"
                 "#define INT16_MIN (-INT16_MAX - 1)\n"
                 "#define INT32_MIN (-INT32_MAX - 1)\n"
                 "#define INT64_MIN (-INT64_MAX - 1)\n"
                 "#define UINT8_MAX 255\n"
                 "#define UINT16_MAX 65535\n"
                 "#define UINT32_MAX 4294967295U\n"
                 "#define UINT64_MAX 18446744073709551615UL\n"
                 "#define SIZE_MAX UINT64_MAX\n"},
    {"limits.h", "#define CHAR_BIT 8\n"
                 "#define SCHAR_MAX 127\n"
                 "#define SCHAR_MIN (-128)\n"
                 "#define UCHAR_MAX 255\n"
                 "#ifdef __CHAR_UNSIGNED__\n"
                 "#define CHAR_MAX UCHAR_MAX\n"
                 "#define CHAR_MIN 0\n"
                 "#else\n"
                 "#define CHAR_MAX SCHAR_MAX\n"
                 "#define CHAR_MIN SCHAR_MIN\n"
                 "#endif\n"
                 "#define SHRT_MAX 32767\n"
                 "#define SHRT_MIN (-32768)\n"
                 "#define USHRT_MAX 65535\n"
                 "#define INT_MAX __INT_MAX__\n"
                 "#define INT_MIN (-INT_MAX - 1)\n"
                 "#define UINT_MAX 4294967295U\n"
                 "#define LONG_MAX __LONG_MAX__\n"
                 "#define LONG_MIN (-LONG_MAX - 1)\n"
                 "#define ULONG_MAX 18446744073709551615UL\n"},
};

/*
 * Headers ignore attributes such as `packed` unless the compiler is GNU C. An early version of it
 * keeps them from using types that are built into later ones.
 */
static const char fixed_definitions[] = "#define __STDC__ 1\n"
                                        "#define __STDC_HOSTED__ 1\n"
                                        "#define __STDC_VERSION__ 201710L\n"
                                        "#define __GNUC__ 4\n"
                                        "#define __GNUC_MINOR__ 2\n"
                                        "#define __signed__ signed\n"
                                        "#define __signed signed\n"
                                        "#define __has_include(name) 0\n"
                                        "#define _Pragma(text)\n"
                                        "typedef __int128 __int128_t;\n"
                                        "typedef unsigned __int128 __uint128_t;\n";

#define SPELLING(...) #__VA_ARGS__
#define AS_COMPILED(name)     \
    {                         \
#name, SPELLING(name) \
    }

/* These are as sonde's own compiler had them. One that it lacked is spelt as its own name. */
static const char *const machine_definitions[][2] = {
    AS_COMPILED(__linux__),
    AS_COMPILED(__unix__),
    AS_COMPILED(__ELF__),
    AS_COMPILED(__LP64__),
    AS_COMPILED(_LP64),
    AS_COMPILED(__BYTE_ORDER__),
    AS_COMPILED(__ORDER_LITTLE_ENDIAN__),
    AS_COMPILED(__ORDER_BIG_ENDIAN__),
    AS_COMPILED(__CHAR_BIT__),
    AS_COMPILED(__CHAR_UNSIGNED__),
    AS_COMPILED(__SIZE_TYPE__),
    AS_COMPILED(__PTRDIFF_TYPE__),
    AS_COMPILED(__WCHAR_TYPE__),
    AS_COMPILED(__WINT_TYPE__),
    AS_COMPILED(__SCHAR_MAX__),
    AS_COMPILED(__SHRT_MAX__),
    AS_COMPILED(__INT_MAX__),
    AS_COMPILED(__LONG_MAX__),
    AS_COMPILED(__LONG_LONG_MAX__),
    AS_COMPILED(__WCHAR_MAX__),
    AS_COMPILED(__SIZEOF_INT__),
    AS_COMPILED(__SIZEOF_LONG__),
    AS_COMPILED(__SIZEOF_LONG_LONG__),
    AS_COMPILED(__SIZEOF_POINTER__),
    AS_COMPILED(__SIZEOF_INT128__),
};

static struct header *header_new(struct headers *headers, const char *path, const char *text)
{
    struct pool *pool = &headers->tree->pool;
    struct header *header = POOL_NEW(pool, struct header);
    header->path = pool_text(pool, path, strlen(path));
    header->text = text;
    return header;
}

struct header *headers_predefined(struct headers *headers)
{
    SCOPED_BUFFER text = {0};
    buffer_text(&text, fixed_definitions);
    buffer_text(&text, arch_c_definitions());
    if (headers->tree->kernel_types)
        buffer_format(&text, "%s%s", kernel_macro_functions,
                      kernel_has_types() ? "#define BPFTRACE_HAVE_BTF 1\n" : "");
    buffer_format(&text, "typedef struct { long words[%zu]; } __builtin_va_list;\n",
                  sizeof(va_list) / (sizeof(long)));
    for (size_t i = 0; i < COUNT_OF(machine_definitions); i++) {
        const char *name = machine_definitions[i][0], *value = machine_definitions[i][1];
        if (strcmp(name, value) != 0)
            buffer_format(&text, "#define %s %s\n", name, value);
    }
    return header_new(headers, "<built-in>",
                      pool_text(&headers->tree->pool, buffer_string(&text), text.size));
}

/* Adds the last folder that matches, as that of the newest compiler. False if there is none. */
static bool add_matching_folder(struct headers *headers, const char *pattern)
{
    glob_t found;
    if (glob(pattern, 0, NULL, &found) != 0)
        return false;
    const char *last = found.gl_pathv[found.gl_pathc - 1];
    VECTOR_PUSH(&headers->folders, pool_text(&headers->tree->pool, last, strlen(last)));
    globfree(&found);
    return true;
}

static void list_folders(struct headers *headers)
{
    struct pool *pool = &headers->tree->pool;
    struct utsname system;
    if (headers->source->reads_no_files || uname(&system) != 0) {
        VECTOR_PUSH(&headers->folders, NULL);
        return;
    }
    for (const char *const *given = headers->source->include_folders; given && *given; given++)
        VECTOR_PUSH(&headers->folders, *given);
    headers->first_system_folder = headers->folders.count;
    VECTOR_PUSH(&headers->folders, "/usr/local/include");
    VECTOR_PUSH(&headers->folders, pool_format(pool, "/usr/include/%s-linux-gnu", system.machine));
    VECTOR_PUSH(&headers->folders, "/usr/include");
    VECTOR_PUSH(&headers->folders, NULL);
    if (!add_matching_folder(headers,
                             pool_format(pool, "/usr/lib/gcc/%s-*/*/include", system.machine)))
        add_matching_folder(headers, "/usr/lib/clang/*/include");
}

static struct sonde_error *read_text(struct pool *pool, const char *path, size_t size,
                                     const char **out)
{
    /* Without O_NONBLOCK, a pipe that has just taken the file's place would be waited for. */
    SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    char *text = pool_allocate(pool, size + 1);
    ssize_t got = fd < 0 ? -1 : read(fd, text, size);
    if (got < 0)
        return error_from_errno("cannot read %s", path);
    if (strlen(text) != (size_t)got)
        return error_new("%s has a NUL byte, so it is not text, or is in UTF-16", path);
    *out = strncmp(text, "\xef\xbb\xbf", 3) == 0 ? text + 3 : text;
    return NULL;
}

static struct sonde_error *try_file(struct headers *headers, const char *path, bool is_system,
                                    struct header **out)
{
    struct stat status;
    if (headers->source->reads_no_files || stat(path, &status) != 0 || S_ISDIR(status.st_mode))
        return NULL;
    if (!S_ISREG(status.st_mode))
        return error_new("%s is not a regular file", path);
    if (status.st_size > MAX_HEADER_SIZE)
        return error_new("%s is too large: a header may have at most %s", path,
                         units_bytes(MAX_HEADER_SIZE).text);
    VECTOR_EACH (known, &headers->known) {
        if ((*known)->device == status.st_dev && (*known)->inode == status.st_ino) {
            *out = *known;
            return NULL;
        }
    }
    const char *text = NULL;
    TRY(read_text(&headers->tree->pool, path, (size_t)status.st_size, &text));
    *out = header_new(headers, path, text);
    (*out)->device = status.st_dev;
    (*out)->inode = status.st_ino;
    (*out)->is_system = is_system;
    VECTOR_PUSH(&headers->known, *out);
    return NULL;
}

static struct header *find_built_in(struct headers *headers, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(built_in); i++)
        if (strcmp(built_in[i].name, name) == 0)
            return header_new(headers, name, built_in[i].text);
    return NULL;
}

struct sonde_error *headers_find(struct headers *headers, struct header_search *search,
                                 struct header **out)
{
    *out = NULL;
    if (search->name[0] == '/')
        return try_file(headers, search->name, false, out);
    if (search->beside) {
        const char *slash = strrchr(search->beside, '/');
        int stem = slash ? (int)(slash + 1 - search->beside) : 0;
        SCOPED_FREE char *path = text_format("%.*s%s", stem, search->beside, search->name);
        TRY(try_file(headers, path, search->is_beside_system, out));
    }
    if (!headers->folders.count)
        list_folders(headers);
    for (; !*out && search->folder < headers->folders.count; search->folder++) {
        const char *folder = headers->folders.items[search->folder];
        if (!folder) {
            *out = find_built_in(headers, search->name);
            continue;
        }
        SCOPED_FREE char *path = text_format("%s/%s", folder, search->name);
        TRY(try_file(headers, path, search->folder >= headers->first_system_folder, out));
    }
    return NULL;
}

void headers_free(struct headers *headers)
{
    VECTOR_FREE(&headers->folders);
    VECTOR_FREE(&headers->known);
}
