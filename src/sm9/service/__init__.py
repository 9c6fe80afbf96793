"""SM9 over HTTP, after the architecture of GAPS. Its public interface is `sm9 serve`."""
