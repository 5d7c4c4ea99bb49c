// The types of subject.c. Scripts include this file too, so it includes nothing.
#ifndef SUBJECT_H
#define SUBJECT_H

#define REQUEST_COUNT 10
#define STATUS_OK 200
#define FLAG_CACHED (1 << 2)

enum method {
    GET = 1,
    PUT,
    DELETE = 7
};

struct point {
    int x;
    int y;
};

typedef struct {
    struct point corners[2];
    short grid[2][3];
    unsigned char colour[4];
    long area;
} shape_t;

struct request {
    int id;
    enum method method;
    const char *path;
    char user[12];
    unsigned short port;
    signed char priority;
    unsigned long size;
    struct point origin;
    struct request *next;
};

struct packet {
    unsigned version : 4;
    unsigned length : 4;
    unsigned urgent : 1;
    unsigned window : 13;
    int adjustment : 5;
    unsigned char mac[6];
    unsigned short port; // In network order, as the addresses are.
    unsigned address;
    unsigned char address6[16];
    union {
        unsigned word;
        unsigned short halves[2];
        unsigned char bytes[4];
    } check;
    struct {
        short hops;
        short limit;
    };
};

#endif
