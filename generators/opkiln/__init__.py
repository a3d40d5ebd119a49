"""The `opkiln` command. Its modules are no public interface."""
