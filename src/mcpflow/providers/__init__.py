"""Model providers: each adapter sends one request and classifies its errors."""
