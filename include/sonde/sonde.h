/* libsonde: probes, counters and samples as one time-ordered stream of events. */
#ifndef SONDE_SONDE_H
#define SONDE_SONDE_H

#include <sonde/annotate.h>
#include <sonde/compare.h>
#include <sonde/error.h>
#include <sonde/event.h>
#include <sonde/export.h>
#include <sonde/machine.h>
#include <sonde/probe.h>
#include <sonde/recording.h>
#include <sonde/report.h>
#include <sonde/run.h>
#include <sonde/script.h>
#include <sonde/source.h>
#include <sonde/stack.h>
#include <sonde/stream.h>
#include <sonde/top.h>
#include <sonde/trace.h>

#endif
