"""Many runs to statistics, tables, figures and a page. It reads their files, and needs no JAX."""
