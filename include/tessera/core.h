/* All of the API that needs no MPI header. */
#ifndef TESSERA_CORE_H
#define TESSERA_CORE_H

#include <tessera/array.h>
#include <tessera/block.h>
#include <tessera/checkpoint.h>
#include <tessera/context.h>
#include <tessera/contract.h>
#include <tessera/create.h>
#include <tessera/device.h>
#include <tessera/dtype.h>
#include <tessera/file.h>
#include <tessera/fold.h>
#include <tessera/halo.h>
#include <tessera/index.h>
#include <tessera/layout.h>
#include <tessera/linalg.h>
#include <tessera/ops.h>
#include <tessera/plan.h>
#include <tessera/rearrange.h>
#include <tessera/redistribute.h>
#include <tessera/shared.h>
#include <tessera/sort.h>
#include <tessera/status.h>
#include <tessera/survey.h>
#include <tessera/take.h>
#include <tessera/tensor.h>
#include <tessera/view.h>

#endif
