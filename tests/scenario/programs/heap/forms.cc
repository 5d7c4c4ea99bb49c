/* Eight threads allocate in every way there is, and free each other's blocks. */
#include "check.h"

#include <atomic>
#include <malloc.h>
#include <new>
#include <pthread.h>

enum {
    THREADS = 8,
    ROUNDS = 2000,
    SLOTS = 64,
};

static std::atomic<void *> slots[SLOTS];

template <typename Type> static Type *kept(Type *pointer)
{
    __asm__ volatile("" : "+r"(pointer) : : "memory");
    return pointer;
}

static void *swap_in(void *block, unsigned turn)
{
    CHECK(block);
    return slots[turn % SLOTS].exchange(block);
}

TRACED static void use_c(unsigned turn)
{
    free(swap_in(malloc(1 + turn % 300), turn));
    free(swap_in(calloc(3, 1 + turn % 500), turn + 1));
    free(swap_in(aligned_alloc(64, 128), turn + 2));
    free(swap_in(memalign(32, 40), turn + 3));
    void *block;
    CHECK(posix_memalign(&block, 256, 10) == 0);
    free(swap_in(block, turn + 4));
    free(swap_in(realloc(swap_in(malloc(8), turn + 5), 1 + turn % 2000), turn + 6));
    free(kept(reallocarray(kept(malloc(5)), 7, 100)));
}

TRACED static void use_cxx()
{
    delete kept(new long);
    delete[] kept(new char[33]);
    delete[] kept(new char[0]);
    delete kept(new (std::nothrow) int);
    operator delete(kept(operator new(100, std::align_val_t(64))), std::align_val_t(64));
}

TRACED static void leak()
{
    kept(malloc(1000));
    kept(new char[234]);
}

static void *work(void *)
{
    for (unsigned turn = 0; turn < ROUNDS; turn++) {
        use_c(turn);
        use_cxx();
    }
    leak();
    return nullptr;
}

int main()
{
    pthread_t threads[THREADS];
    for (pthread_t &thread : threads)
        CHECK(pthread_create(&thread, nullptr, work, nullptr) == 0);
    for (pthread_t thread : threads)
        pthread_join(thread, nullptr);
    for (auto &slot : slots)
        free(slot.load());
}
