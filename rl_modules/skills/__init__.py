"""The skills of DISk (Shafiullah and Pinto 2022, arXiv 2203.11176): kept, rolled out and scored."""
