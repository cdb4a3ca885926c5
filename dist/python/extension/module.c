/* The extension tessera._core. */
#include "dist/python/extension/array.h"
#include "dist/python/extension/embedding.h"
#include "dist/python/extension/files.h"
#include "dist/python/extension/function.h"
#include "dist/python/extension/host.h"
#include "dist/python/extension/job.h"
#include "dist/python/extension/package.h"

/* NOLINTNEXTLINE(bugprone-reserved-identifier): Python looks for this name */
PyMODINIT_FUNC PyInit__core(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "tessera._core", "Tessera's array layer.", .m_size = -1};
    PyObject *module = PyModule_Create(&definition);
    if (module && !(py_package_add_to(module) && py_contexts_add_to(module) && py_arrays_add_to(module) &&
                    py_functions_add_to(module) && py_host_add_to(module) && py_files_add_to(module) &&
                    py_embedding_add_to(module) && py_job_add_to(module)))
        Py_CLEAR(module);
    return module;
}
