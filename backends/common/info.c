/* Identifiers of a device, written alike for CUDA and OpenCL so that one GPU seen through both can be recognised. */
#include <stdio.h>

#include "backends/common/queue.h"

void tsr_info_set_pci(tsr_device_info *info, unsigned domain, unsigned bus, unsigned device, unsigned function)
{
    snprintf(info->pci, sizeof info->pci, "%04x:%02x:%02x.%x", domain & 0xfffffU, bus & 0xffU, device & 0x1fU,
             function & 7U);
}

void tsr_info_set_uuid(tsr_device_info *info, const unsigned char bytes[16])
{
    char *at = info->uuid;
    for (int i = 0; i < 16; i++) at += sprintf(at, i >= 4 && i <= 10 && i % 2 == 0 ? "-%02x" : "%02x", bytes[i]);
}
