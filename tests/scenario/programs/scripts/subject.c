// What the scripts of the corpus trace. It prints nothing, and makes the same calls in every run.
//
//     subject            calls each function below from one thread
//     subject linger     does the same, calls idle(), and waits to be ended
//     subject threads    four named threads call work()
//     subject fork       a parent and its child call work()
//     subject fail       exits with status 3
#include "subject.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

#define TRACED __attribute__((noipa))
#define SEMAPHORE(name) unsigned short name##_semaphore __attribute__((section(".probes")))
#define COUNT(array) (sizeof(array) / sizeof(*(array)))

SEMAPHORE(shop_request__start);
SEMAPHORE(shop_request__done);
SEMAPHORE(shop_widths);
SEMAPHORE(shop_guarded);
SEMAPHORE(shop_twice);
SEMAPHORE(store_open);
SEMAPHORE(store_leaf);

int served;
long balance = -5000000000;
short level = -3;
char banner[16] = "open for trade";
const char *motto = "measure twice";
int primes[6] = {2, 3, 5, 7, 11, 13};
struct point home = {-4, 9};

// Scripts read the arguments of these functions, which have nothing to do.
#pragma GCC diagnostic ignored "-Wunused-parameter"
TRACED void once(long seven, long minus_three, unsigned long all_ones)
{
}
TRACED void number(long value)
{
}
TRACED void narrow(signed char c, unsigned char uc, short s, unsigned short us, int i, unsigned u)
{
}
TRACED void many(long a, long b, long c, long d, long e, long f, long g, long h)
{
}
TRACED void word(const char *text, size_t length)
{
}
TRACED void sentence(const char *text, const char *escapes, const char *empty, const char *null)
{
}
TRACED void bytes(const unsigned char *data, size_t length)
{
}
TRACED void command(int count, const char *const *words)
{
}
TRACED void plot(const struct point *point)
{
}
TRACED void draw(const shape_t *shape)
{
}
TRACED void receive(const struct packet *packet)
{
}
TRACED void vector(const int *values, int count)
{
}
TRACED void callback(void (*function)(long))
{
}
TRACED void pool_put(long handle)
{
}
TRACED void idle(void)
{
}
TRACED void work(long worker, long round)
{
}

TRACED long pool_get(long size)
{
    static long handle;
    return handle += 0x1000;
}

TRACED int check(int code)
{
    return code % 3 ? -code : 0;
}

TRACED const char *method_name(enum method method)
{
    return method == GET ? "GET" : method == PUT ? "PUT" : "DELETE";
}

TRACED void divide(int dividend, int divisor, int *quotient)
{
    *quotient = dividend / divisor;
}

TRACED long fibonacci(long n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

TRACED long leaf(long n)
{
    STAP_PROBE1(store, leaf, n);
    return n + 1;
}

TRACED long middle(long n)
{
    return leaf(n) * 2;
}

TRACED long outer(long n)
{
    return middle(n) + leaf(n);
}

// Ends in a jump to leaf(), at every level of optimization.
__attribute__((noipa, optimize("O2"))) long tail(long n)
{
    return leaf(n * 10);
}

// Instructions start at offsets 0, 3, 7 and 11, whichever compiler builds this file.
long steps(long n);
__asm__(".pushsection .text\n"
        ".globl steps\n"
        ".type steps, @function\n"
        "steps:\n"
        "    movq %rdi, %rax\n"
        "    addq $5, %rax\n"
        "    shlq $2, %rax\n"
        "    subq $1, %rax\n"
        "    ret\n"
        ".size steps, . - steps\n"
        ".popsection");

TRACED int handle(const struct request *request)
{
    int status = request->method == DELETE ? 403 : request->size > 4000 ? 500 : STATUS_OK;

    STAP_PROBE2(shop, request__start, request->id, request->path);
    served++;
    STAP_PROBE3(shop, request__done, request->id, status, request->size);
    return status;
}

// No two paths, users, methods or statuses are equally common, so counts of them never tie.
static void serve(void)
{
    static struct request requests[REQUEST_COUNT] = {
        {1, GET, "/", "ann", 80, 0, 120, {0, 0}, NULL},
        {2, GET, "/cart", "bob", 443, -1, 900, {1, -1}, NULL},
        {3, PUT, "/cart", "ann", 443, 5, 4096, {2, -4}, NULL},
        {4, GET, "/", "ann", 80, 0, 130, {3, -9}, NULL},
        {5, GET, "/api/items", "christopher", 8080, -128, 70000, {4, -16}, NULL},
        {6, DELETE, "/api/items/7", "bob", 443, 127, 0, {5, -25}, NULL},
        {7, GET, "/", "ann", 80, 2, 125, {6, -36}, NULL},
        {8, PUT, "/cart", "ann", 443, -7, 2048, {7, -49}, NULL},
        {9, PUT, "/api/items", "bob", 443, 1, 33, {8, -64}, NULL},
        {10, GET, "/", "ann", 443, 3, 1, {9, -81}, NULL},
    };

    for (size_t i = 1; i < COUNT(requests); i++)
        requests[i - 1].next = &requests[i];
    for (size_t i = 0; i < COUNT(requests); i++) {
        handle(&requests[i]);
        method_name(requests[i].method);
    }
}

static void pass_numbers(void)
{
    static const long numbers[] = {-70, -1, 0, 1, 2, 3, 8, 15, 16, 100, 1023, 1024, 5000, 3000000};
    int quotient;

    once(7, -3, -1UL);
    for (size_t i = 0; i < COUNT(numbers); i++)
        number(numbers[i]);
    narrow(-5, 250, -300, 65000, -70000, 4000000000U);
    many(1, 2, 3, 4, 5, 6, 70, -80);
    for (int code = EPERM; code <= ENXIO; code++)
        check(code);
    divide(-45, 7, &quotient);
    for (long size = 16; size <= 1024; size *= 2) {
        long handle = pool_get(size);
        if (size != 64 && size != 512)
            pool_put(handle);
    }
}

static void pass_text(void)
{
    static const char *const words[] = {"pear", "apple", "fig", "apple", "applesauce",
                                        "fig",  "apple", "fig", "apple", "pear"};
    static const char *const arguments[] = {"tar", "-c", "two words", "out.tar", NULL};
    static const unsigned char data[] = {'G',  'E',  'T',  ' ',  0,   1,
                                         0x7f, 0x80, 0xff, '\\', '"', '\n'};

    for (size_t i = 0; i < COUNT(words); i++)
        word(words[i], strlen(words[i]));
    sentence("0123456789 The quick brown fox jumps over the lazy dog, and then it runs far away "
             "into the woods, where nobody sees it again.",
             "tab\there \"quoted\" back\\slash\nnext", "", NULL);
    bytes(data, sizeof(data));
    command(4, arguments);
}

static void pass_structures(void)
{
    static const struct point points[] = {{1, 2}, {-3, 4}, {1, 2}, {5, -6}, {1, 2}, {-3, 4}};
    static const shape_t shape = {
        {{1, 2}, {30, -40}}, {{1, 2, 3}, {-4, 5, 6}}, {255, 128, 0, 7}, 1218};
    static const struct packet packet = {
        .version = 4,
        .length = 5,
        .urgent = 1,
        .window = 5000,
        .adjustment = -3,
        .mac = {0x02, 0x1a, 0xff, 0x00, 0x5e, 0xc4},
        .port = 0x901f,
        .address = 0x070200c0,
        .address6 = {0x20, 0x01, 0x0d, 0xb8, [15] = 0x42},
        .check.word = 0x11223344,
        .hops = 3,
        .limit = -64,
    };

    for (size_t i = 0; i < COUNT(points); i++)
        plot(&points[i]);
    draw(&shape);
    receive(&packet);
    vector(primes, COUNT(primes));
    callback(number);
}

TRACED static void pass_markers(signed char c, unsigned short us, int i, unsigned long ul)
{
    STAP_PROBE(store, open);
    STAP_PROBE6(shop, widths, c, us, i, ul, -9, banner);
    if (shop_guarded_semaphore)
        STAP_PROBE1(shop, guarded, 42);
    STAP_PROBE1(shop, twice, 1);
    STAP_PROBE1(shop, twice, i);
}

// Worker N calls work() 100 * N times.
static void *worker(void *argument)
{
    long index = (long)argument;
    char name[16];

    snprintf(name, sizeof(name), "worker-%d", (int)index);
    pthread_setname_np(pthread_self(), name);
    for (long round = 0; round < 100 * index; round++)
        work(index, round);
    return NULL;
}

static void run_threads(void)
{
    pthread_t threads[4];

    for (size_t i = 0; i < COUNT(threads); i++)
        pthread_create(&threads[i], NULL, worker, (void *)(i + 1));
    for (size_t i = 0; i < COUNT(threads); i++)
        pthread_join(threads[i], NULL);
}

static void run_child(void)
{
    work(0, 0);
    if (fork() == 0) {
        worker((void *)2);
        _exit(0);
    }
    wait(NULL);
    worker((void *)1);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";

    if (strcmp(mode, "fail") == 0)
        return 3;
    if (strcmp(mode, "threads") == 0) {
        run_threads();
    } else if (strcmp(mode, "fork") == 0) {
        run_child();
    } else {
        pass_numbers();
        pass_text();
        pass_structures();
        pass_markers(-5, 65000, -70000, 1UL << 40);
        serve();
        fibonacci(6);
        outer(1);
        outer(2);
        middle(3);
        tail(4);
        steps(10);
    }
    if (strcmp(mode, "linger") == 0) {
        idle();
        sleep(60);
    }
    return 0;
}
