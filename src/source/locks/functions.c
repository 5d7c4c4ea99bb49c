#include "source/locks/functions.h"

#include "arch/instruction.h"

/* What glibc's condition waits call to take their mutex again. It is not exported. */
#define GLIBC_RETAKER "__pthread_mutex_cond_lock"

enum {
    IN_BOTH,
    IN_GLIBC_ONLY,
    IN_MUSL_ONLY,
};

/* The functions that are left out, such as mtx_unlock, do their work through these. */
static const struct known {
    const char *name;
    uint8_t action, kind, libraries, argument;
} known_functions[] = {
    {"pthread_mutex_lock", LOCK_SITE_TAKE, LOCK_MUTEX, IN_BOTH, 0},
    {"pthread_mutex_timedlock", LOCK_SITE_TAKE, LOCK_MUTEX, IN_BOTH, 0},
    {"pthread_mutex_clocklock", LOCK_SITE_TAKE, LOCK_MUTEX, IN_BOTH, 0},
    {"pthread_mutex_trylock", LOCK_SITE_TRY, LOCK_MUTEX, IN_BOTH, 0},
    {"pthread_mutex_unlock", LOCK_SITE_RELEASE, LOCK_MUTEX, IN_BOTH, 0},
    {"pthread_mutex_init", LOCK_SITE_RENEW, LOCK_MUTEX, IN_BOTH, 0},
    {"pthread_mutex_destroy", LOCK_SITE_RENEW, LOCK_MUTEX, IN_BOTH, 0},
    {"pthread_cond_wait", LOCK_SITE_RELEASE, LOCK_MUTEX, IN_GLIBC_ONLY, 1},
    {"pthread_cond_timedwait", LOCK_SITE_RELEASE, LOCK_MUTEX, IN_GLIBC_ONLY, 1},
    {"pthread_cond_clockwait", LOCK_SITE_RELEASE, LOCK_MUTEX, IN_GLIBC_ONLY, 1},
    {"mtx_lock", LOCK_SITE_TAKE, LOCK_MUTEX, IN_MUSL_ONLY, 0},
    {"mtx_trylock", LOCK_SITE_TRY, LOCK_MUTEX, IN_MUSL_ONLY, 0},
    {"mtx_init", LOCK_SITE_RENEW, LOCK_MUTEX, IN_MUSL_ONLY, 0},
    {"pthread_rwlock_rdlock", LOCK_SITE_TAKE, LOCK_READ, IN_BOTH, 0},
    {"pthread_rwlock_timedrdlock", LOCK_SITE_TAKE, LOCK_READ, IN_BOTH, 0},
    {"pthread_rwlock_clockrdlock", LOCK_SITE_TAKE, LOCK_READ, IN_BOTH, 0},
    {"pthread_rwlock_tryrdlock", LOCK_SITE_TRY, LOCK_READ, IN_BOTH, 0},
    {"pthread_rwlock_wrlock", LOCK_SITE_TAKE, LOCK_WRITE, IN_BOTH, 0},
    {"pthread_rwlock_timedwrlock", LOCK_SITE_TAKE, LOCK_WRITE, IN_BOTH, 0},
    {"pthread_rwlock_clockwrlock", LOCK_SITE_TAKE, LOCK_WRITE, IN_BOTH, 0},
    {"pthread_rwlock_trywrlock", LOCK_SITE_TRY, LOCK_WRITE, IN_BOTH, 0},
    {"pthread_rwlock_unlock", LOCK_SITE_RELEASE, LOCK_WRITE, IN_BOTH, 0},
    {"pthread_rwlock_init", LOCK_SITE_RENEW, LOCK_WRITE, IN_BOTH, 0},
    {"pthread_rwlock_destroy", LOCK_SITE_RENEW, LOCK_WRITE, IN_GLIBC_ONLY, 0},
    {"sem_wait", LOCK_SITE_TAKE, LOCK_SEMAPHORE, IN_BOTH, 0},
    {"sem_timedwait", LOCK_SITE_TAKE, LOCK_SEMAPHORE, IN_BOTH, 0},
    {"sem_clockwait", LOCK_SITE_TAKE, LOCK_SEMAPHORE, IN_BOTH, 0},
    {"sem_trywait", LOCK_SITE_TRY, LOCK_SEMAPHORE, IN_BOTH, 0},
    {"sem_post", LOCK_SITE_RELEASE, LOCK_SEMAPHORE, IN_BOTH, 0},
    {"sem_init", LOCK_SITE_RENEW, LOCK_SEMAPHORE, IN_BOTH, 0},
    {"sem_destroy", LOCK_SITE_RENEW, LOCK_SEMAPHORE, IN_GLIBC_ONLY, 0},
    {"munmap", LOCK_SITE_UNMAP, LOCK_MUTEX, IN_BOTH, 0},
};

/* Other objects that define these functions, as sanitizers do, pass the calls on. */
static const struct {
    const char *symbol;
    enum lock_library library;
} library_marks[] = {
    {"__pthread_get_minstack", LOCK_OF_GLIBC},
    {"__libc_setup_tls", LOCK_OF_GLIBC},
    {"__dls2b", LOCK_OF_MUSL},
    {"__init_libc", LOCK_OF_MUSL},
};

static bool find_library(struct object *object, enum lock_library *out)
{
    for (size_t i = 0; i < COUNT_OF(library_marks); i++) {
        *out = library_marks[i].library;
        if (object_find_symbol(object, library_marks[i].symbol))
            return true;
    }
    return false;
}

static void add_function(struct lock_functions *found, struct lock_function function)
{
    VECTOR_EACH (earlier, &found->all)
        if (earlier->address.value == function.address.value)
            return;
    VECTOR_PUSH(&found->all, function);
}

static bool is_text_at(struct object *object, uint64_t address, const char *text)
{
    struct cursor bytes = object_bytes_in(object, FILE_ADDRESS(address), strlen(text) + 1);
    return cursor_left(&bytes) > strlen(text) && memcmp(bytes.at, text, strlen(text) + 1) == 0;
}

/*
 * In a stripped glibc, the retaker is known by its own name, which its assertions have. This looks
 * in the function at `address`, and `depth` calls down from it. Gives 0 if it is not there.
 */
static uint64_t search_for_retaker(struct binary *binary, uint64_t address, unsigned depth)
{
    const struct function *function = object_function_at(binary->object, FILE_ADDRESS(address));
    if (!function || function->address.value != address)
        return 0;
    struct cursor code = object_bytes_in(binary->object, function->address, function->size);
    uint64_t found = 0;
    for (uint64_t at = 0; at < cursor_left(&code) && !found;) {
        struct instruction step =
            instruction_decode(binary->decoder, code.at + at, cursor_left(&code) - at);
        uint64_t target =
            step.reference ? instruction_reference(step, code.at + at, address + at) : 0;
        bool leads_away = step.flow == FLOW_CALL || instruction_is_direct_jump(step);
        if (!leads_away && target && is_text_at(binary->object, target, GLIBC_RETAKER))
            found = address;
        else if (leads_away && depth && target != address)
            found = search_for_retaker(binary, target, depth - 1);
        at += MAX(step.length, 1);
    }
    return found;
}

static void find_retaker(struct lock_functions *found, struct binary *binary)
{
    const struct symbol *waiter = object_find_symbol(binary->object, "pthread_cond_timedwait");
    if (!waiter)
        return;
    const struct symbol *symbol = object_find_symbol(binary->object, GLIBC_RETAKER);
    uint64_t address = symbol ? symbol->address.value : 0;
    for (unsigned depth = 1; !address && depth <= 2; depth++)
        address = search_for_retaker(binary, waiter->address.value, depth);
    found->misses_retaking = !address;
    if (address)
        add_function(found, (struct lock_function){
                                {address},
                                GLIBC_RETAKER,
                                {0, LOCK_SITE_TAKE, LOCK_MUTEX, LOCK_OF_GLIBC, .argument = 0}});
}

struct lock_functions lock_functions_find(struct binary *binary)
{
    struct lock_functions found = {0};
    enum lock_library library;
    if (!find_library(binary->object, &library))
        return found;
    for (const struct known *known = known_functions;
         known < known_functions + COUNT_OF(known_functions); known++) {
        /* A static program may have only the name by which the library calls it. */
        SCOPED_FREE char *inner_name = text_format("__%s", known->name);
        const struct symbol *symbol = object_find_symbol(binary->object, known->name);
        symbol = symbol ? symbol : object_find_symbol(binary->object, inner_name);
        if (symbol && symbol->kind == SYMBOL_FUNCTION &&
            known->libraries != (library == LOCK_OF_MUSL ? IN_GLIBC_ONLY : IN_MUSL_ONLY))
            add_function(&found, (struct lock_function){
                                     symbol->address,
                                     known->name,
                                     {0, known->action, known->kind, library, known->argument}});
    }
    if (library == LOCK_OF_GLIBC)
        find_retaker(&found, binary);
    return found;
}
