"""A throwaway OpenSearch on this machine."""
