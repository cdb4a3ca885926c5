/* It is built under the names of UCX's libraries, of which Tessera asks only whether they are loaded. */
const char mock_ucx[] = "a mock";
