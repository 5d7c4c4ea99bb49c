/* Turns on XRay's flight recorder for the program that it is linked into, keeping every call. */
#include <xray/xray_interface.h>
#include <xray/xray_log_interface.h>

#include "check.h"

static const struct Recorder {
    Recorder()
    {
        CHECK(__xray_log_select_mode("xray-fdr") == XRAY_REGISTRATION_OK);
        const char *options = "func_duration_threshold_us=0:buffer_size=1048576:buffer_max=16";
        CHECK(__xray_log_init_mode("xray-fdr", options) == XRAY_LOG_INITIALIZED);
        CHECK(__xray_patch() == SUCCESS);
    }
} recorder;
