/* What the Fortran module cannot do through the public calls. Programs hold a static copy of the module, so these
 * functions must stay as they are from one release to the next. */
#include <stdio.h>
#include <stdlib.h>
#include <tessera/communicator.h>
#include <tessera/survey.h>

#include "dist/api/plans/recording.h"
#include "dist/layout/layout.h"
#include "dist/runtime/runtime.h"

tsr_status tsr_fortran_context_create(int comm, const tsr_context_options *options, tsr_context **out)
{
    int started = 0, stopped = 0;
    MPI_Initialized(&started);
    MPI_Finalized(&stopped);
    return tsr_context_create(started && !stopped ? MPI_Comm_f2c(comm) : MPI_COMM_NULL, options, out);
}

/* Fail in place of the call `name`, whose arguments the module has refused. With a context, this meets the other ranks
 * in the agreement with which they start that call, or it spoils the plan that is being recorded. */
tsr_status tsr_fortran_refuse(tsr_context *ctx, const char *name, tsr_status status, const char *message)
{
    tsr_error_set("%s", message);
    if (ctx && ctx->runtime->recording)
        return tsr_recording_fail(ctx->runtime->recording, tsr_error_name(status, name));
    return tsr_error_name(ctx ? tsr_agree_in(ctx, status, name) : status, name);
}

int tsr_fortran_layout_ndim(const tsr_layout *layout)
{
    return layout ? layout->shape.ndim : 0;
}

/* A Fortran unit is no FILE, so these two give what they print as a string, which the caller frees. */

static tsr_status finish_text(tsr_status status, FILE *stream, char **text)
{
    if (!stream) return status;
    if (fclose(stream) != 0 && status == TSR_OK) status = tsr_fail(TSR_ERR_MEMORY, "out of memory for the text");
    if (status != TSR_OK) free(*text);
    return status;
}

tsr_status tsr_fortran_explain(const tsr_context *ctx, char **text)
{
    size_t length = 0;
    FILE *stream = open_memstream(text, &length);
    return finish_text(tsr_context_explain(ctx, stream), stream, text);
}

tsr_status tsr_fortran_print_ranks(tsr_context *ctx, char **text)
{
    size_t length = 0;
    *text = NULL;
    FILE *stream = open_memstream(text, &length);
    return finish_text(tsr_context_print_ranks(ctx, stream), stream, text);
}
