"""Did my change break a test? The command line is the public interface; these modules are not."""
