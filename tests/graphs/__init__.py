"""Random graphs of many layers in both formats, compared with their runtimes."""
