/* Sockets. Each part has a network of its own with only loopback, so its ports are always free. */
#include "triggers.h"

#include <fcntl.h>
#include <linux/bpf.h>
#include <net/if.h>
#include <netdb.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/ioctl.h>

static void own_network(void)
{
    MUST(unshare(CLONE_NEWNET));
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    MUST(ioctl(MUST(socket(AF_INET, SOCK_DGRAM, 0)), SIOCSIFFLAGS, &request));
}

static struct addrinfo *address(const char *host, const char *port)
{
    struct addrinfo *found;
    MUST(getaddrinfo(host, port, &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &found));
    return found;
}

static int bound(const char *host, const char *port, int flags)
{
    const struct addrinfo *own = address(host, port);
    int fd = MUST(socket(own->ai_family, SOCK_STREAM | flags, 0));
    MUST(bind(fd, own->ai_addr, own->ai_addrlen));
    return fd;
}

static int server(const char *host, int backlog)
{
    int fd = bound(host, "7000", 0);
    MUST(listen(fd, backlog));
    return fd;
}

static int client(const char *host, const char *port, const char *to, int flags)
{
    const struct addrinfo *peer = address(to, "7000");
    int fd = bound(host, port, flags);
    int result = connect(fd, peer->ai_addr, peer->ai_addrlen);
    MUST(flags & SOCK_NONBLOCK ? 0 : result);
    return fd;
}

static void pass(int from, int to, size_t kilobytes)
{
    static char buffer[8 * 1024];
    MUST(write(from, buffer, kilobytes * 1024));
    MUST(recv(to, buffer, kilobytes * 1024, MSG_WAITALL));
}

static void converse(const char *from, const char *to)
{
    int listener = server(to, 9), near = client(from, "7001", to, 0);
    int far = MUST(accept(listener, NULL, NULL));
    pass(near, far, 8);
    pass(far, near, 3);
    close(near);
    close(far);
}

void do_tcp(void)
{
    own_network();
    converse("127.0.0.2", "127.0.0.1");
    converse("::1", "::1");
}

/* The queue takes two. The third sends its SYN again until there is room. */
void do_backlog(void)
{
    own_network();
    int listener = server("127.0.0.1", 1);
    client("127.0.0.2", "7001", "127.0.0.1", 0);
    client("127.0.0.2", "7002", "127.0.0.1", 0);
    client("127.0.0.2", "7003", "127.0.0.1", SOCK_NONBLOCK);
    for (int i = 0; i < 3; i++)
        MUST(accept(listener, NULL, NULL));
}

/* A filter drops the SYN on its way out, while it still belongs to its socket. */
void do_drop(void)
{
    const struct bpf_insn refuse[] = {{BPF_ALU64 | BPF_MOV | BPF_K}, {BPF_JMP | BPF_EXIT}};
    static union bpf_attr load, link;
    own_network();
    load.prog_type = BPF_PROG_TYPE_CGROUP_SKB;
    load.insn_cnt = 2;
    load.insns = (uintptr_t)refuse;
    load.license = (uintptr_t) "";
    link.link_create.prog_fd = MUST(syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load));
    link.link_create.target_fd = MUST(open("/sys/fs/cgroup", O_RDONLY));
    link.link_create.attach_type = BPF_CGROUP_INET_EGRESS;
    int filter = MUST(syscall(SYS_bpf, BPF_LINK_CREATE, &link, sizeof link));
    close(client("127.0.0.2", "7001", "127.0.0.1", SOCK_NONBLOCK));
    close(filter);
}

void do_unix(void)
{
    int ends[2];
    char received[8];
    MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    MUST(write(ends[0], "hello\1\377", 7));
    MUST(read(ends[1], received, sizeof received));
}

void do_lookups(void)
{
    address("127.0.0.7", "1");
    gethostbyname("127.0.0.8");
    gethostbyname2("::1", AF_INET6);
}

static SSL *secured(int fd, const SSL_METHOD *method)
{
    SSL *ssl = SSL_new(SSL_CTX_new(method));
    SSL_set_security_level(ssl, 0);
    SSL_set_max_proto_version(ssl, TLS1_2_VERSION);
    SSL_set_cipher_list(ssl, "aNULL+ECDH");
    SSL_set_fd(ssl, fd);
    return ssl;
}

static void *ask_over_tls(void *unused)
{
    char text[8];
    SSL *ssl = secured(client("127.0.0.2", "7001", "127.0.0.1", 0), TLS_client_method());
    SSL_set_connect_state(ssl);
    if (SSL_do_handshake(ssl) != 1 || SSL_write(ssl, "hello", 5) != 5 ||
        SSL_read(ssl, text, sizeof text) != 3)
        exit(1);
    return unused;
}

/* The first thread is the server: it reads five bytes and writes three. */
void do_tls(void)
{
    char text[8];
    pthread_t thread;
    own_network();
    int listener = server("127.0.0.1", 1);
    MUST(-pthread_create(&thread, NULL, ask_over_tls, NULL));
    SSL *ssl = secured(MUST(accept(listener, NULL, NULL)), TLS_server_method());
    SSL_set_accept_state(ssl);
    if (SSL_do_handshake(ssl) != 1 || SSL_read(ssl, text, sizeof text) != 5 ||
        SSL_write(ssl, "bye", 3) != 3)
        exit(1);
    pthread_join(thread, NULL);
}
